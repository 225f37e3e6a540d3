"""Collects a task's examples from the archive and from files. The labels that Subtone published are never read."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from subtone_schemas.events import Event
from subtone_training.data.dataset import Example, by_majority, outlet_of
from subtone_training.data.sampling import Sample
from subtone_training.data.sources import side_by_outlet
from subtone_training.data.spellings import Spellings
from subtone_training.evaluation.model_labels import with_labels
from subtone_training.release.provenance.label_hashes import label_hash
from subtone_training.release.task import Task
from subtone_workers.runtime.archive.feedback import read_feedback

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CollectedExamples:
    """Labeled texts by their keys, spelled as the task's labels are."""

    labels: tuple[str, ...]
    examples: dict[int, Example]
    """From training, outlets and files. No model's errors selected these."""
    feedback: dict[int, Example]
    unlabeled: list[Event]
    label_hashes: set[int]
    """Includes outvoted labels and unsampled feedback, which an erasure can bring into use without their being new."""

    @property
    def all_examples(self) -> list[Example]:
        return list((self.examples | self.feedback).values())

    @property
    def examples_without_feedback(self) -> list[Example]:
        return [example for key, example in self.examples.items() if key not in self.feedback]

    @property
    def relabeled_examples(self) -> list[Example]:
        """The texts of `examples` alone, each with the label that feedback gave it, if any."""
        return [self.feedback.get(key, example) for key, example in self.examples.items()]


class _FeedbackMatcher:
    """Joins feedback, which names a record by its id, to that record's text."""

    def __init__(self, label_by_id: Mapping[str, str], limit: int) -> None:
        self._label_by_id = label_by_id
        self.unmatched_ids = set(label_by_id)
        self.sample = Sample[Example](limit)
        self.label_hashes: set[int] = set()

    def has_label_for(self, event: Event) -> bool:
        return event.id in self._label_by_id

    def add(self, event: Event) -> None:
        example = (event, self._label_by_id[event.id])
        self.unmatched_ids.discard(event.id)
        self.sample.offer(event.id, example)
        self.label_hashes.add(label_hash(example))


def collect_examples(task: Task, base_files: Sequence[Path]) -> CollectedExamples:
    """Read the archive once. Memory is bounded by the settings' limits."""
    options = task.options
    files = task.read_files([*options.base, *base_files])
    written_feedback = _read_feedback(task)
    labels = _labels_of(task, files.examples, written_feedback)
    feedback = _FeedbackMatcher(_with_known_labels(written_feedback, labels), options.labeled_limit)

    sides = side_by_outlet(options.sides)
    labeled_by_outlet = Sample[Example](options.labeled_limit)
    unlabeled = Sample[Event](options.unlabeled_limit)
    for event in task.archive.events(task.kind.name):
        if feedback.has_label_for(event):
            feedback.add(event)
        elif side := sides.get(outlet_of(event)):
            labeled_by_outlet.offer(event.id, (event, side))
        else:
            unlabeled.offer(event.id, event)

    live_examples = task.live_examples()
    file_events_by_id = {event.id: event for event, _ in (*live_examples, *files.examples)}
    for event in file_events_by_id.values():
        # A file's ids may be row numbers, so feedback is about a file's record only if the archive has no such id.
        if event.id in feedback.unmatched_ids:
            feedback.add(event)

    examples: dict[int, Example] = {}
    label_hashes = set(feedback.label_hashes)
    # Where two sources have the same text, the later one's label wins.
    for source in (labeled_by_outlet.items(), live_examples, files.examples):
        spelled = with_labels(labels, source)
        examples |= by_majority(spelled)
        label_hashes.update(map(label_hash, spelled))
    return CollectedExamples(
        labels=labels,
        examples=examples,
        feedback=by_majority(feedback.sample.items()),
        unlabeled=[*unlabeled.items(), *files.unlabeled],
        label_hashes=label_hashes,
    )


def _read_feedback(task: Task) -> dict[str, str]:
    """Return each record's label, as it was written, by the record's id."""
    label_by_id = {}
    for batch in read_feedback(task.archive, {task.name: task.kind.name}):
        for row in batch.to_pylist():
            if row["task"] == task.name:
                label_by_id[row["id"]] = row["label"]
    return label_by_id


def _labels_of(task: Task, file_examples: Sequence[Example], feedback: Mapping[str, str]) -> tuple[str, ...]:
    """A rebuild keeps the task's labels, so that a slip in feedback cannot change what readers are sent."""
    if task.labels:
        return task.labels
    file_labels = [label for _, label in file_examples]
    return Spellings.found_in([*file_labels, *feedback.values()]).labels


def _with_known_labels(feedback: Mapping[str, str], labels: Sequence[str]) -> dict[str, str]:
    """Feedback with a label that the task lacks is left out, so that a slip cannot displace a good label."""
    spellings = Spellings(labels)
    known = {}
    for record_id, written_label in feedback.items():
        label = spellings.find(written_label)
        if label:
            known[record_id] = label
    left_out = len(feedback) - len(known)
    if left_out:
        log.warning("%d feedback records have labels that the task lacks, and are left out", left_out)
    return known
