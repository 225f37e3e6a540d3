"""The archive's tables, and how events become their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

from subtone_schemas.events import Event, Feedback, event_type
from subtone_schemas.labeled import LabeledEvent, Result, Source
from subtone_schemas.position import NO_PARTITION, UNKNOWN_TOPIC, Position

ARCHIVE_FORMAT = 2
"""Format 1 lacks `topic_id`, which is null in its rows."""
FOREVER = 2**62
"""The timestamp of an erasure that also covers every later record."""

FOLDERS_BY_KIND = ("raw", "labeled", "examples", "erasures")
"""Each holds a folder for each kind."""

_POSITION = {"timestamp": pa.int64(), "partition": pa.int32(), "offset": pa.int64(), "topic_id": pa.string()}
_SPAN = pa.list_(pa.int64())
_NOT_TEXT = {
    "authors": pa.list_(pa.string()),
    "tags": pa.list_(pa.string()),
    "answers": pa.list_(pa.struct({"text": pa.string(), "best": pa.bool_()})),
    "claims": pa.list_(_SPAN),
    "scores": pa.map_(pa.string(), pa.float64()),
    "factors": pa.map_(pa.string(), pa.float64()),
    "pairs": pa.list_(pa.struct({"claim": _SPAN, "sentence": _SPAN, "score": pa.float64()})),
}
_OF_EVENT = ("id", "title", "outlet", "published_at", "url", "origin", "labeled_at")
_OF_RESULT = ("label", "scores", "abstained", "model")
_OF_SOME_RESULTS = ("pairs", "issue", "factors")


@dataclass(frozen=True)
class Table:
    """Of the rows that agree on `identity`, readers see the latest."""

    folder: str
    fields: tuple[str, ...]
    identity: tuple[str, ...] = ("id",)
    erased_with: str | None = None

    @property
    def keys(self) -> list[str]:
        labeled_at = ["labeled_at"] if "labeled_at" in self.fields else []
        return [*self.identity, *_POSITION, *labeled_at]

    @property
    def schema(self) -> pa.Schema:
        columns = {name: _NOT_TEXT.get(name, pa.string()) for name in self.fields} | _POSITION
        return pa.schema(columns, metadata={"subtone.format": str(ARCHIVE_FORMAT)})

    def rows(self, columns: dict[str, Sequence[Any]], positions: Sequence[Position]) -> pa.Table:
        of_positions = {name: list(map(attrgetter(name), positions)) for name in _POSITION}
        return pa.table(columns | of_positions, self.schema)


def raw(kind: str) -> Table:
    return Table(f"raw/{kind}", event_type(kind).__struct_fields__, erased_with=kind)


def labeled(kind: str) -> Table:
    """A row per event and task, at the position of the event's input."""
    fields = (*_OF_EVENT, "task", *_OF_RESULT, *_OF_SOME_RESULTS)
    return Table(f"labeled/{kind}", fields, ("id", "task"), kind)


def erasures(kind: str) -> Table:
    """The ledger. It holds ids and no text, and never expires."""
    return Table(f"erasures/{kind}", ("id",))


FEEDBACK = Table("feedback", Feedback.__struct_fields__, ("id", "task"))


def struct_rows(table: Table, items: Sequence[Event | Feedback], positions: Sequence[Position]) -> pa.Table:
    columns: dict[str, Any] = {name: [getattr(item, name) for item in items] for name in table.fields}
    if "answers" in columns:
        columns["answers"] = msgspec.to_builtins(columns["answers"])
    return table.rows(columns, positions)


def labeled_rows(kind: str, events: Sequence[LabeledEvent], positions: Sequence[Position]) -> pa.Table:
    each_task = [(event, position) for event, position in zip(events, positions, strict=True) for _ in event.labels]
    results = [result for event in events for result in event.labels.values()]
    columns: dict[str, Sequence[Any]] = {name: [getattr(event, name) for event, _ in each_task] for name in _OF_EVENT}
    columns["task"] = [task for event in events for task in event.labels]
    columns |= {name: [getattr(result, name) for result in results] for name in _OF_RESULT}
    for name in _OF_SOME_RESULTS:
        values = (getattr(result, name) for result in results)
        columns[name] = msgspec.to_builtins([None if value is msgspec.UNSET else value for value in values])
    return labeled(kind).rows(columns, [_input_position(event, position) for event, position in each_task])


def _input_position(event: LabeledEvent, own: Position) -> Position:
    return event.source.position() if event.source else Position(own.timestamp, NO_PARTITION, own.offset)


def positions_of(rows: pa.Table) -> list[Position]:
    return list(map(_position_in, rows.select(list(_POSITION)).to_pylist()))


def _position_in(row: dict[str, Any]) -> Position:
    return Position(row["timestamp"], row["partition"], row["offset"], "", row["topic_id"] or UNKNOWN_TOPIC)


def events_of(kind: str, rows: pa.Table) -> Iterator[Event]:
    return (msgspec.convert(row, event_type(kind)) for row in rows.to_pylist())


def labeled_events_of(kind: str, rows: pa.Table) -> Iterator[LabeledEvent]:
    """Yield an event for each row, and so for each task."""
    for row in rows.to_pylist():
        result = Result(row["label"], row["scores"] and dict(row["scores"]), row["abstained"], row["model"])
        source = Source.at("", _position_in(row))
        yield LabeledEvent(kind=kind, labels={row["task"]: result}, source=source, **{n: row[n] for n in _OF_EVENT})
