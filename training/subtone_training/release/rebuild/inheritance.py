"""A rebuild need not repeat the flags of `train`, so what the settings leave open stays as the live model has it."""

from typing import Any

from subtone_schemas.manifest import EncoderRules, Manifest
from subtone_schemas.tasks import AUTO, TaskSettings
from subtone_training.release.bundling.card import card_of, teacher_in
from subtone_training.release.bundling.cascade import RUNNER
from subtone_training.release.provenance.fingerprint import Fingerprint
from subtone_training.release.provenance.lineage import ancestors
from subtone_training.release.task import Task
from subtone_training.release.trainers.cascade.training import LINEAR

_NO_TEACHER = "none"


def inherited_options(task: Task) -> TaskSettings:
    live = task.live.manifest
    if not live:
        return task.options
    inherited = _flags_of_its_line(task, live)
    if live.runner == RUNNER:
        inherited |= _shown_by_a_cascade(task.options, live)
    return task.options.model_copy(update=inherited)


def _flags_of_its_line(task: Task, live: Manifest) -> dict[str, Any]:
    """The history has only a hash of each flag, so it is asked about each value that the live model may have had."""
    history = task.store.history(task.name)
    versions = ancestors(history, task.live.version)
    fingerprints = [Fingerprint.parse(entry.fingerprint) for entry in history if entry.version in versions]
    possible: list[tuple[str, Any]] = [("tune_teacher", True), ("tune_teacher", False)]
    if live.runner != RUNNER:
        teacher = teacher_in(card_of(task.store.bundle(task.name, task.live.version)))
        possible += [("recipe", live.recipe), ("teacher", teacher or _NO_TEACHER)]

    chosen = task.options.model_dump(exclude_defaults=True)
    flags = {}
    for name, value in possible:
        if name not in chosen and any(fingerprint.has_flag(name, value) for fingerprint in fingerprints):
            flags[name] = value
    return flags


def _shown_by_a_cascade(options: TaskSettings, live: Manifest) -> dict[str, Any]:
    inherited: dict[str, Any] = {}
    if options.recipe == AUTO and live.recipe == LINEAR:
        inherited["recipe"] = LINEAR
    if options.teacher == AUTO and live.recipe != LINEAR:
        inherited["teacher"] = _source_of(live.encoder)
    if "fields" not in options.model_fields_set:
        inherited["fields"] = live.reading.fields
    if "description" not in options.model_fields_set:
        inherited["description"] = live.data.description
    if options.english_only is None:
        inherited["english_only"] = live.abstention.english_only
    return inherited


def _source_of(encoder: EncoderRules | None) -> str:
    if not encoder:
        return _NO_TEACHER
    if not encoder.revision:
        # It came from a folder. Its bare name could be that of another model on the hub.
        return f"./{encoder.name}"
    return f"{encoder.name}@{encoder.revision}"
