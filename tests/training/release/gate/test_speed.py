import pytest

from subtone_schemas.manifest import Manifest
from subtone_training.release.gate.speed import reference_tasks
from subtone_workers.runtime.models.store import ModelStore


@pytest.mark.parametrize(
    ("kind", "references"),
    [
        ("article", ["hyperpartisan"]),
        ("question", ["intent"]),
        ("post", ["hyperpartisan", "intent"]),
        ("ticket", ["hyperpartisan", "intent"]),
    ],
)
def test_a_classifier_is_timed_against_its_kinds_starter_or_else_every_kinds(tmp_path, kind, references):
    manifest = Manifest(task="desk", kind=kind, labels=("a", "b"), recipe="linear")
    assert reference_tasks(manifest, ModelStore(str(tmp_path))) == references
