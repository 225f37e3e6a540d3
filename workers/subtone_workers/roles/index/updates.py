"""What is to change in a document: labels to set, or an erasure."""

from typing import Literal

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent, Result
from subtone_schemas.position import Position
from subtone_workers.core.records.labeled import labeled_of
from subtone_workers.core.records.record import Record
from subtone_workers.core.records.tombstones import tombstone_ids, tombstone_position

_MAX_ID_BYTES = 512

Recheck = Literal["any_document", "labeled_document"]
"""Where a label that was written, and is gone, may be put back."""


class Label(msgspec.Struct, gc=False):
    """The searchable part of one task's result."""

    label: str | None = None
    scores: dict[str, float] | None = None
    abstained: str | None = None
    model: str = ""
    labels: list[str] | msgspec.UnsetType = msgspec.UNSET
    tier: str | msgspec.UnsetType = msgspec.UNSET


class Update(msgspec.Struct, omit_defaults=True, gc=False):
    """Sets `tasks` in a document, or with none clears what came of inputs up to `position`."""

    id: str
    position: Position = msgspec.field(name="precedence")
    tasks: dict[str, Label] | None = None
    recheck: Recheck | None = None

    @classmethod
    def of(cls, event: LabeledEvent) -> "Update":
        if not is_valid_id(event.id):
            raise BadRecordError("index_refused", f"an index takes ids of 1 to {_MAX_ID_BYTES} bytes")
        tasks = {}
        for task, result in event.labels.items():
            tasks[task] = Label(
                result.label, _scores(result), result.abstained, result.model, result.labels, result.tier
            )
        return cls(event.id, event.position, tasks)

    @classmethod
    def erasing(cls, record_id: str, position: Position) -> "Update":
        return cls(record_id, position.as_erasure())

    @property
    def is_erasure(self) -> bool:
        return self.tasks is None

    @property
    def may_create(self) -> bool:
        return bool(self.tasks) and not self.recheck


def updates_of(record: Record) -> list[Update]:
    """Return what a record of a labeled topic asks for. A tombstone can erase more than one id."""
    if record.value is not None:
        return [Update.of(labeled_of(record))]
    position = tombstone_position(record)
    ids = filter(is_valid_id, tombstone_ids(record))
    return [Update.erasing(record_id, position) for record_id in ids]


def is_valid_id(record_id: str) -> bool:
    """One id that is too long would make the index refuse the whole request."""
    return 0 < len(record_id.encode()) <= _MAX_ID_BYTES


def _scores(result: Result) -> dict[str, float] | None:
    """To an index, a dot in a field's name starts an inner object."""
    if not result.scores:
        return result.scores
    return {label.replace(".", "_"): score for label, score in result.scores.items()}
