"""Collects a cascade's examples, feedback and archived texts. The labels that Subtone published are never read."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.sampling import Sample, sample
from subtone_training.data.sources import read_with_fields
from subtone_training.data.spellings import Spellings
from subtone_training.data.tagged_dataset import TaggedDataset, text_keys
from subtone_training.data.tagged_files import TaggedExample, TaggedFiles
from subtone_training.evaluation.seen_texts import are_among
from subtone_training.release.provenance.label_hashes import label_hash
from subtone_training.release.task import Task
from subtone_training.release.trainers.archived import FeedbackMatcher, written_feedback
from subtone_training.release.trainers.cascade.examples import tagged_form, with_known_labels
from subtone_workers.core.text.plain import plain_texts

log = logging.getLogger(__name__)
_MOST_LABELS_NAMED = 5
LabelsById = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class ArchivedText:
    event: Event
    text: str
    key: int
    has_feedback: bool


@dataclass(frozen=True)
class Collected:
    """All labels are spelled as the task's are."""

    kept: TaggedDataset
    """What `train` was given."""
    from_files: TaggedDataset
    feedback: TaggedDataset
    descriptions: Mapping[str, str]
    archived: list[ArchivedText]
    """A sample of the stream, in the order of `Sample`."""
    unlabeled: list[Event]
    """From files."""
    label_hashes: set[int]
    """Includes outvoted labels and unsampled feedback, which an erasure can bring into use without their being new."""

    @cached_property
    def examples(self) -> TaggedDataset:
        """No model's errors selected these."""
        return joined(self.kept, self.from_files)

    @cached_property
    def all_examples(self) -> TaggedDataset:
        return joined(self.examples, self.feedback)

    def as_files(self) -> TaggedFiles:
        return TaggedFiles(self.all_examples.examples, self.unlabeled, self.kept.data.is_multi_label)


def joined(earlier: TaggedDataset, later: TaggedDataset) -> TaggedDataset:
    """Where both have a text, the later one's labels win."""
    rest = without(earlier, later.keys)
    return TaggedDataset([*rest.examples, *later.examples], rest.data.plus(later.data), [*rest.keys, *later.keys])


def among(dataset: TaggedDataset, keys: Collection[int]) -> TaggedDataset:
    return dataset.take(np.flatnonzero(are_among(dataset.keys, set(keys))))


def without(dataset: TaggedDataset, keys: Collection[int]) -> TaggedDataset:
    return dataset.take(np.flatnonzero(~are_among(dataset.keys, set(keys))))


def collect(task: Task, files: TaggedFiles, descriptions: Mapping[str, str]) -> Collected:
    """Read the archive once. Memory is bounded by the settings' limits."""
    options = task.options
    written = written_feedback(task)
    is_multi_label = _is_multi_label(task, files, written)
    # A rebuild keeps the task's labels, so that a slip in feedback cannot change what readers are sent.
    labels = task.labels or tuple(descriptions) or _labels_in(files, written)
    descriptions = _spelled_as(labels, descriptions)
    feedback = FeedbackMatcher(_with_known_labels(written, labels, is_multi_label), options.labeled_limit)
    stream = Sample[Event](options.unlabeled_limit)
    for event in task.archive.events(task.kind.name):
        stream.offer(event.id, event)
        if feedback.has_label_for(event):
            feedback.add(event)

    kept = with_known_labels(tagged_form(task.kept_examples()), labels, is_multi_label)
    from_files = with_known_labels(files.examples, labels, is_multi_label)
    feedback.add_from_files(event for event, _ in chain(kept, from_files))
    label_hashes = set(feedback.label_hashes)
    for event, its_labels in chain(kept, from_files):
        # In the form in which `train` hashed them.
        label_hashes.add(label_hash((event, its_labels if is_multi_label else its_labels[0])))

    reading = task.live.manifest.reading if task.live.manifest else Reading(fields=options.fields)

    def dataset_of(examples: Iterable[tuple[Event, tuple[str, ...]]]) -> TaggedDataset:
        return TaggedDataset.of([TaggedExample(*example) for example in examples], labels, is_multi_label, reading)

    return Collected(
        kept=dataset_of(kept),
        from_files=dataset_of(from_files),
        feedback=dataset_of(feedback.sample.items()),
        descriptions=descriptions,
        archived=_archived_texts(stream.items(), reading, feedback),
        unlabeled=_unlabeled_in_files(task, files),
        label_hashes=label_hashes,
    )


def _is_multi_label(task: Task, files: TaggedFiles, written: LabelsById) -> bool:
    if task.live.manifest:
        return task.live.manifest.is_multi_label
    if task.options.multi_label is not None:
        return task.options.multi_label
    return files.is_multi_label or any(len(labels) > 1 for labels in written.values())


def _labels_in(files: TaggedFiles, written: LabelsById) -> tuple[str, ...]:
    label_lists = [*(example.labels for example in files.examples), *written.values()]
    return tuple(sorted(Spellings.found_in(chain.from_iterable(label_lists)).labels))


def _spelled_as(labels: Sequence[str], descriptions: Mapping[str, str]) -> dict[str, str]:
    spellings = Spellings(labels)
    _warn_of_new_labels("The labels file", [name for name in descriptions if not spellings.find(name)])
    by_label = {spellings.find(name): description for name, description in descriptions.items()}
    return {label: by_label[label] for label in labels if label in by_label}


def _with_known_labels(written: LabelsById, labels: Sequence[str], is_multi_label: bool) -> LabelsById:
    """Feedback with a label that the task lacks is left out whole, so that a slip cannot displace a good label."""
    spellings = Spellings(labels)
    known = {}
    unknown = Counter[str]()
    for record_id, written_labels in written.items():
        spelled = set(map(spellings.find, written_labels))
        if None not in spelled and (is_multi_label or len(spelled) == 1):
            known[record_id] = tuple(sorted(filter(None, spelled)))
        unknown.update(label for label in written_labels if not spellings.find(label))
    left_out = len(written) - len(known)
    if left_out:
        log.warning("%d feedback records have labels that the task cannot give, and are left out", left_out)
    _warn_of_new_labels("Feedback", [label for label, _ in unknown.most_common()])
    return known


def _warn_of_new_labels(source: str, labels: Sequence[str]) -> None:
    if labels:
        named = ", ".join(map(repr, labels[:_MOST_LABELS_NAMED]))
        log.warning("%s names labels that the task lacks, such as %s. `subtone train --force` adds one", source, named)


def _archived_texts(
    events: Sequence[Event], reading: Reading, feedback: FeedbackMatcher[tuple[str, ...]]
) -> list[ArchivedText]:
    texts = plain_texts(events, reading)
    archived = []
    for event, text, key in zip(events, texts, text_keys(texts), strict=True):
        if text.strip():
            archived.append(ArchivedText(event, text, key, feedback.has_label_for(event)))
    return archived


def _unlabeled_in_files(task: Task, files: TaggedFiles) -> list[Event]:
    records = read_with_fields(task.options.unlabeled, task.kind, [])
    from_settings = (event for event, _ in records if event.id not in task.erased_ids)
    return sample(chain(files.unlabeled, from_settings), task.options.unlabeled_limit)
