"""Collects a task's examples from the archive. The labels that Subtone itself published are never read."""

from collections.abc import Mapping, Sequence

from subtone_schemas.events import Event, Kind
from subtone_schemas.tasks import TaskSettings
from subtone_training.dataset import outlet_of
from subtone_training.sources import Example, Sample, side_by_outlet
from subtone_workers.archive import tables
from subtone_workers.archive.store import Archive


def feedback_for(archive: Archive, task: str) -> Mapping[str, str]:
    rows = (row for batch in archive.read(tables.FEEDBACK) for row in batch.to_pylist())
    return {row["id"]: row["label"] for row in rows if row["task"] == task}


def harvest(
    archive: Archive, task: str, kind: Kind, settings: TaskSettings, base: Sequence[Example]
) -> tuple[list[Example], list[Event]]:
    """Return examples, weakest source first, and unlabeled events. Memory is bounded by the settings' limits."""
    feedback, sides = feedback_for(archive, task), side_by_outlet(settings.sides)
    by_feedback, by_outlet = (Sample[Example](settings.labeled_limit) for _ in range(2))
    unlabeled = Sample[Event](settings.unlabeled_limit)
    for event in archive.events(kind):
        if event.id in feedback:
            by_feedback.offer(event.id, (event, feedback[event.id]))
        elif side := sides.get(outlet_of(event)):
            by_outlet.offer(event.id, (event, side))
        else:
            unlabeled.offer(event.id, event)
    corrected = [(event, feedback.get(event.id, label)) for event, label in base]
    return [*by_outlet.items(), *corrected, *by_feedback.items()], unlabeled.items()
