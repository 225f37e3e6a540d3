"""Tells whether a rebuild has any labels or settings that no earlier training had."""

from subtone_schemas.tasks import TaskSettings
from subtone_training.release.bundling.card import card_of, teacher_in
from subtone_training.release.provenance.fingerprint import Fingerprint, are_same_settings
from subtone_training.release.task import Task
from subtone_workers.core.bundle import Bundle


def has_anything_new(task: Task, live: Bundle | None, fingerprint: Fingerprint, label_hashes: set[int]) -> bool:
    if _was_tried(task, live, fingerprint):
        return False
    return not _was_tried_with_more_labels(task, fingerprint.settings, label_hashes)


def has_new_settings(task: Task, live: Bundle) -> bool:
    """Whether the task's settings differ from those that the live model was trained under."""
    for entry in task.store.history(task.name):
        recorded = Fingerprint.parse(entry.fingerprint).settings
        if recorded and entry.version == task.live.version:
            return not are_same_settings(recorded, task.settings_digest())
    return _contradicts_settings(live, task.options)


def _was_tried(task: Task, live: Bundle | None, current: Fingerprint) -> bool:
    """Whether an earlier training had these very labels and settings."""
    history = task.store.history(task.name)
    earlier = [Fingerprint.parse(entry.fingerprint) for entry in history if entry.fingerprint]
    if live:
        earlier.append(Fingerprint(live.manifest.data.fingerprint, settings=""))
    with_same_labels = [fingerprint for fingerprint in earlier if fingerprint.labels == current.labels]
    if not with_same_labels:
        return False
    recorded_settings = {fingerprint.settings for fingerprint in with_same_labels if fingerprint.settings}
    if recorded_settings:
        return any(are_same_settings(recorded, current.settings) for recorded in recorded_settings)
    return not (live and _contradicts_settings(live, task.options))


def _was_tried_with_more_labels(task: Task, settings_digest: str, label_hashes: set[int]) -> bool:
    """Erasure and expiry bring nothing new, so they must not undo a rollback."""
    for entry in reversed(task.store.history(task.name)):
        recorded = Fingerprint.parse(entry.fingerprint).settings
        if not entry.version or not are_same_settings(recorded, settings_digest):
            continue
        if task.label_hashes.has_all(entry.version, label_hashes):
            return True
    return False


def _contradicts_settings(bundle: Bundle, settings: TaskSettings) -> bool:
    """For a model whose settings were not recorded: whether its bundle contradicts one that the user has chosen."""
    manifest = bundle.manifest
    in_bundle = {
        "recipe": manifest.recipe,
        "fields": manifest.reading.fields,
        "min_confidence": manifest.abstention.min_confidence,
        "english_only": manifest.abstention.english_only,
        "description": manifest.data.description,
    }
    if manifest.recipe == "distill":
        in_bundle["teacher"] = teacher_in(card_of(bundle))
    if manifest.window.cutoff > 1:
        in_bundle["cutoff"] = manifest.window.cutoff
        in_bundle["keep"] = manifest.window.keep
    chosen = settings.model_dump(exclude_defaults=True)
    return any(chosen[name] != in_bundle[name] for name in chosen.keys() & in_bundle.keys())
