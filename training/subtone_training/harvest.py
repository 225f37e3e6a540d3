"""Collects a task's examples from the archive. The labels that Subtone itself published are never read."""

from collections.abc import Mapping, Sequence

from subtone_schemas.events import Event
from subtone_training.dataset import Example, outlet_of
from subtone_training.job import Job
from subtone_training.sources import Sample, side_by_outlet
from subtone_workers.archive import tables
from subtone_workers.archive.store import Archive
from subtone_workers.text.names import fold_name


def feedback_for(archive: Archive, task: str, labels: Sequence[str]) -> Mapping[str, str]:
    """Feedback with a label that the task lacks is left out, so that a slip cannot displace a good label."""
    known = set(map(fold_name, labels))
    rows = (row for batch in archive.read(tables.FEEDBACK) for row in batch.to_pylist())
    return {
        row["id"]: row["label"]
        for row in rows
        if row["task"] == task and (not known or fold_name(row["label"]) in known)
    }


def harvest(job: Job, base: Sequence[Example]) -> tuple[list[Example], list[Event]]:
    """Return examples, weakest source first, and unlabeled events. Memory is bounded by the settings' limits."""
    settings = job.options
    feedback, sides = feedback_for(job.archive, job.task, job.labels), side_by_outlet(settings.sides)
    by_feedback, by_outlet = (Sample[Example](settings.labeled_limit) for _ in range(2))
    unlabeled = Sample[Event](settings.unlabeled_limit)
    for event in job.archive.events(job.kind):
        if event.id in feedback:
            by_feedback.offer(event.id, (event, feedback[event.id]))
        elif side := sides.get(outlet_of(event)):
            by_outlet.offer(event.id, (event, side))
        else:
            unlabeled.offer(event.id, event)
    corrected = [(event, feedback.get(event.id, label)) for event, label in base]
    return [*by_outlet.items(), *corrected, *by_feedback.items()], unlabeled.items()
