"""What a rebuild of any runner starts from: the live model, and the archive's feedback."""

import logging
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_training.data.sampling import Sample
from subtone_training.release.provenance.label_hashes import label_hash
from subtone_training.release.task import Task
from subtone_workers.core.bundle import Bundle
from subtone_workers.runtime.archive.feedback import read_feedback

log = logging.getLogger(__name__)
Labels = TypeVar("Labels", bound=str | tuple[str, ...])


def live_bundle(task: Task, runner: str) -> Bundle | None:
    """Return the model to improve, if there is one. `runner` is the one that the settings ask for."""
    manifest = task.live.manifest
    if not manifest:
        return None
    if manifest.runner != runner:
        raise SubtoneError(
            f"the live model of {task.name} is a {manifest.runner}, and the recipe {task.options.recipe} makes a "
            f"{runner}; use `subtone train` for that change"
        )
    return task.store.bundle(task.name, task.live.version)


def written_feedback(task: Task) -> dict[str, tuple[str, ...]]:
    """Return each record's labels, as they were written, by the record's id."""
    log.info("Reading the archive")
    labels_by_id = {}
    for batch in read_feedback(task.archive, {task.name: task.kind.name}):
        for row in batch.to_pylist():
            if row["task"] == task.name:
                labels_by_id[row["id"]] = (row["label"],) if row["labels"] is None else tuple(row["labels"])
    return labels_by_id


class FeedbackMatcher(Generic[Labels]):
    """Joins feedback, which names a record by its id, to that record's text."""

    def __init__(self, labels_by_id: Mapping[str, Labels], limit: int) -> None:
        self._labels_by_id = labels_by_id
        self.unmatched_ids = set(labels_by_id)
        self.sample = Sample[tuple[Event, Labels]](limit)
        self.label_hashes: set[int] = set()

    def has_label_for(self, event: Event) -> bool:
        return event.id in self._labels_by_id

    def add(self, event: Event) -> None:
        example = (event, self._labels_by_id[event.id])
        self.unmatched_ids.discard(event.id)
        self.sample.offer(event.id, example)
        self.label_hashes.add(label_hash(example))

    def add_from_files(self, events: Iterable[Event]) -> None:
        """A file's ids may be row numbers, so feedback is about a file's record only if the archive has no such id."""
        for event in {event.id: event for event in events}.values():
            if event.id in self.unmatched_ids:
                self.add(event)
