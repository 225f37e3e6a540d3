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
from subtone_training.release.trainers.archived import FeedbackMatcher, written_feedback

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


def collect_examples(task: Task, base_files: Sequence[Path]) -> CollectedExamples:
    """Read the archive once. Memory is bounded by the settings' limits."""
    options = task.options
    files = task.read_files([*options.base, *base_files])
    written = _feedback_with_one_label(task)
    labels = _labels_of(task, files.examples, written)
    feedback = FeedbackMatcher(_with_known_labels(written, labels), options.labeled_limit)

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
    feedback.add_from_files(event for event, _ in (*live_examples, *files.examples))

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


def _feedback_with_one_label(task: Task) -> dict[str, str]:
    written = written_feedback(task)
    label_by_id = {record_id: labels[0] for record_id, labels in written.items() if len(labels) == 1}
    if len(label_by_id) < len(written):
        log.warning("%d feedback records have no label or several, and are left out", len(written) - len(label_by_id))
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
