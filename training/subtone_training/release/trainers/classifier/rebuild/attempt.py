"""One rebuild of a classifier: collect the examples, and make a candidate if anything is new."""

from collections.abc import Sequence
from pathlib import Path

from subtone_training.evaluation.model_labels import dataset_with
from subtone_training.release.provenance.fingerprint import Fingerprint
from subtone_training.release.task import Task
from subtone_training.release.trainers.archived import live_bundle
from subtone_training.release.trainers.base import Attempt, NothingNewError
from subtone_training.release.trainers.classifier.rebuild.candidates import make_candidate
from subtone_training.release.trainers.classifier.rebuild.changes import has_anything_new
from subtone_training.release.trainers.classifier.rebuild.examples import collect_examples


def rebuild_classifier(task: Task, base_files: Sequence[Path]) -> Attempt:
    live = live_bundle(task, "classifier")
    collected = collect_examples(task, base_files)
    examples = collected.all_examples
    fingerprint = Fingerprint(dataset_with(collected.labels, examples).fingerprint(), task.settings_digest())
    if not has_anything_new(task, live, fingerprint, collected.label_hashes):
        raise NothingNewError(f"no new labels or settings since the last training on these {len(examples):,}")
    return Attempt(make_candidate(task, live, collected), fingerprint, collected.label_hashes)
