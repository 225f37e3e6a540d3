"""Collects a task's examples from the archive. The labels that Subtone itself published are never read."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from subtone_schemas.events import Event
from subtone_training.data.dataset import Example, by_majority, outlet_of
from subtone_training.data.sources import Sample, side_by_outlet
from subtone_training.data.spellings import Spellings
from subtone_training.evaluation.served import with_labels
from subtone_training.release.job import Job
from subtone_training.release.tried_labels import Mark, mark_of
from subtone_workers.runtime.archive.feedback import read_feedback
from subtone_workers.runtime.archive.store import Archive

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Harvest:
    """Labeled texts by their keys, spelled as the task's labels are."""

    labels: tuple[str, ...]
    examples: dict[int, Example]
    """From training, outlets and files. No model's errors selected these."""
    feedback: dict[int, Example]
    unlabeled: list[Event]
    marks: set[Mark]
    """Includes outvoted labels and unsampled feedback, which an erasure can bring into use without their being new."""

    @property
    def examples_without_feedback(self) -> list[Example]:
        return [example for key, example in self.examples.items() if key not in self.feedback]

    @property
    def everything(self) -> list[Example]:
        return list((self.examples | self.feedback).values())


def feedback_for(archive: Archive, task: str, kind: str) -> Mapping[str, str]:
    rows = (row for batch in read_feedback(archive, {task: kind}) for row in batch.to_pylist())
    return {row["id"]: row["label"] for row in rows if row["task"] == task}


def harvest(job: Job, base: Sequence[Path]) -> Harvest:
    """Memory is bounded by the settings' limits."""
    settings = job.options
    from_files, unlabeled_in_files = job.read([*settings.base, *base])
    written = feedback_for(job.archive, job.task, job.kind)
    # A rebuild keeps the task's labels, so that a slip in feedback cannot change what readers are sent.
    labels = job.labels or Spellings.found_in([*(label for _, label in from_files), *written.values()]).labels
    feedback = _spelled(written, Spellings(labels))
    sides = side_by_outlet(settings.sides)

    by_feedback = Sample[Example](settings.labeled_limit)
    by_outlet = Sample[Example](settings.labeled_limit)
    unlabeled = Sample[Event](settings.unlabeled_limit)
    marks: set[Mark] = set()
    not_archived = dict(feedback)
    for event in job.archive.events(job.kind):
        if event.id in feedback:
            example = (event, not_archived.pop(event.id, feedback[event.id]))
            by_feedback.offer(event.id, example)
            marks.add(mark_of(example))
        elif side := sides.get(outlet_of(event)):
            by_outlet.offer(event.id, (event, side))
        else:
            unlabeled.offer(event.id, event)

    kept = job.live_examples()
    # A file's ids may be row numbers, so feedback is about a file's record only if the archive has no such id.
    for event in {each.id: each for each, _ in (*kept, *from_files)}.values():
        if event.id in not_archived:
            example = (event, not_archived[event.id])
            by_feedback.offer(event.id, example)
            marks.add(mark_of(example))
    examples: dict[int, Example] = {}
    for source in (by_outlet.items(), kept, from_files):
        spelled = with_labels(labels, source)
        examples |= by_majority(spelled)
        marks.update(map(mark_of, spelled))
    uncorrected = [*unlabeled.items(), *unlabeled_in_files]
    return Harvest(labels, examples, by_majority(by_feedback.items()), uncorrected, marks)


def _spelled(written: Mapping[str, str], spellings: Spellings) -> dict[str, str]:
    """Feedback with a label that the task lacks is left out, so that a slip cannot displace a good label."""
    spelled = {record_id: found for record_id, label in written.items() if (found := spellings.find(label))}
    if len(spelled) < len(written):
        log.warning(
            "%d feedback records have labels that the task lacks, and are left out", len(written) - len(spelled)
        )
    return spelled
