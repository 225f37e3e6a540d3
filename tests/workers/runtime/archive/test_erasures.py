import pytest

from subtone_workers.runtime.archive import upkeep
from subtone_workers.runtime.archive.erasures import Erasures
from tests.support.archives import add_tombstone


def new_ids(erasures):
    erasures.refresh()
    return [erasure.id for erasure in erasures.take_new()]


def test_an_erasure_is_new_once_even_if_its_file_is_merged(archive):
    add_tombstone(archive, "a", offset=1)
    erasures = Erasures(archive, "question")
    assert new_ids(erasures) == ["a"]

    add_tombstone(archive, "b", offset=2)
    assert upkeep.compact(archive) == 2
    assert new_ids(erasures) == ["b"]
    assert len(erasures.of("a")) == 1
    assert sorted(Erasures(archive, "question")) == sorted(erasures)

    add_tombstone(archive, "a", offset=3)
    assert new_ids(erasures) == ["a"]


def test_a_ledger_is_listed_only_after_a_change_and_again_if_that_failed(archive, monkeypatch):
    def fail(*arguments, **options):
        raise OSError("the store is away")

    erasures = Erasures(archive, "question")
    with monkeypatch.context() as patch:
        patch.setattr(archive.folder, "list", fail)
        assert new_ids(erasures) == []
        add_tombstone(archive, "a", offset=1)
        with pytest.raises(OSError, match="away"):
            erasures.refresh()
    assert new_ids(erasures) == ["a"]
