import pytest

from subtone_workers.runtime.archive.store import Archive


@pytest.fixture
def archive(tmp_path):
    return Archive(str(tmp_path / "archive"))


@pytest.fixture
def any_archive(location):
    """On disk, and in S3."""
    return Archive(location)
