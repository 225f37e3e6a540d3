"""`subtone train`: trains a model on a file, stores it, and makes it live unless the gate objects."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import Manifest
from subtone_schemas.settings import Settings
from subtone_training.release.provenance.fingerprint import Fingerprint
from subtone_training.release.provenance.label_hashes import label_hash
from subtone_training.release.provenance.lineage import TRAINED_ON
from subtone_training.release.task import Task
from subtone_training.release.trainers.base import TrainedModel
from subtone_training.release.trainers.registry import open_trainer
from subtone_workers.runtime.archive.examples import examples_table, keep_examples
from subtone_workers.runtime.archive.purging import purge
from subtone_workers.runtime.models.history import Action


class TrainResult(NamedTuple):
    manifest: Manifest
    objections: list[str]
    is_refused: bool
    """The model was meant to go live, and the objections kept it out."""
    notes: list[str]


def train(
    task_name: str,
    settings: Settings,
    path: Path | None,
    *,
    promote: bool = True,
    force: bool = False,
    flags: Collection[str] = (),
) -> TrainResult:
    """`force` overrides the gate. `flags` names the task's settings that came from the command line."""
    if path is None and settings.tasks[task_name].labels is None:
        raise SubtoneError("give a file of examples, or the labels' names and descriptions with --labels")
    trainer = open_trainer(task_name, settings)
    model = trainer.train(path)
    source = path.name if path else "label descriptions"
    return release(trainer.task, model, source, promote=promote, force=force, flags=flags)


def release(
    task: Task, model: TrainedModel, source: str, *, promote: bool, force: bool, flags: Collection[str]
) -> TrainResult:
    """Store a model, and record whether it goes live. `source` says what it was trained on."""
    _store(task, model)
    is_refused = promote and not force and bool(model.objections)
    if is_refused:
        _record(task, "refuse", model, source, flags)
    elif promote:
        _record(task, "train", model, source, flags)
    return TrainResult(model.bundle.manifest, model.objections, is_refused, model.notes)


def _store(task: Task, model: TrainedModel) -> None:
    """The examples go first, so that no model is live without them."""
    version = model.bundle.manifest.version
    if model.examples:
        task.label_hashes.write(version, map(label_hash, model.examples))
        keep_examples(task.archive, task.name, version, model.examples)
        # An erasure that came during the training could not see them.
        purge(task.archive, examples_table(task.kind.name))
    task.store.add(model.bundle)


def _record(task: Task, action: Action, model: TrainedModel, source: str, flags: Collection[str]) -> None:
    note = f"{TRAINED_ON} {source}"
    if model.objections:
        if action == "train":
            note += ", and forced"
        note += f": {'. '.join(model.objections)}"
    manifest = model.bundle.manifest
    fingerprint = Fingerprint(manifest.data.fingerprint, task.settings_digest(flags, manifest.runner))
    task.store.record(task.name, action, manifest.version, note, manifest.scores, str(fingerprint))
