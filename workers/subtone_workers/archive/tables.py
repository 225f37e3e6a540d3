"""The archive's tables, and how events become their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from subtone_schemas.events import EVENT_TYPES, Event, Feedback, Kind
from subtone_schemas.labeled import NO_PARTITION, LabeledEvent, Result, Source

ARCHIVE_FORMAT = 1
FOREVER = 2**62
"""The timestamp of an erasure that also covers every later record."""

Position = tuple[int, int, int]
"""An input record's timestamp in milliseconds, partition and offset."""

_POSITION = {"timestamp": pa.int64(), "partition": pa.int32(), "offset": pa.int64()}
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
    """Of the rows that agree on `identity`, readers see the one that is last in `order`."""

    folder: str
    fields: tuple[str, ...]
    identity: tuple[str, ...] = ("id",)
    order: tuple[str, ...] = tuple(_POSITION)
    erased_with: Kind | None = None

    @property
    def keys(self) -> list[str]:
        return [*self.identity, *self.order]

    @property
    def schema(self) -> pa.Schema:
        columns = {name: _NOT_TEXT.get(name, pa.string()) for name in self.fields} | _POSITION
        return pa.schema(columns, metadata={"subtone.format": str(ARCHIVE_FORMAT)})

    def rows(self, columns: dict[str, Sequence[Any]], positions: Sequence[Position]) -> pa.Table:
        return pa.table(
            columns | {name: [each[index] for each in positions] for index, name in enumerate(_POSITION)}, self.schema
        )


def raw(kind: Kind) -> Table:
    return Table(f"raw/{kind}", EVENT_TYPES[kind].__struct_fields__, erased_with=kind)


def labeled(kind: Kind) -> Table:
    """A row per event and task, at the position of the event's input."""
    fields = (*_OF_EVENT, "task", *_OF_RESULT, *_OF_SOME_RESULTS)
    return Table(f"labeled/{kind}", fields, ("id", "task"), (*_POSITION, "labeled_at"), kind)


def erasures(kind: Kind) -> Table:
    """The ledger. It holds ids and no text, and never expires."""
    return Table(f"erasures/{kind}", ("id",))


FEEDBACK = Table("feedback", Feedback.__struct_fields__, ("id", "task"))


def struct_rows(table: Table, items: Sequence[Event | Feedback], positions: Sequence[Position]) -> pa.Table:
    columns: dict[str, Any] = {name: [getattr(item, name) for item in items] for name in table.fields}
    if "answers" in columns:
        columns["answers"] = msgspec.to_builtins(columns["answers"])
    return table.rows(columns, positions)


def labeled_rows(kind: Kind, events: Sequence[LabeledEvent], positions: Sequence[Position]) -> pa.Table:
    each_task = [(event, position) for event, position in zip(events, positions, strict=True) for _ in event.labels]
    results = [result for event in events for result in event.labels.values()]
    columns: dict[str, Sequence[Any]] = {name: [getattr(event, name) for event, _ in each_task] for name in _OF_EVENT}
    columns["task"] = [task for event in events for task in event.labels]
    columns |= {name: [getattr(result, name) for result in results] for name in _OF_RESULT}
    for name in _OF_SOME_RESULTS:
        values = (getattr(result, name) for result in results)
        columns[name] = msgspec.to_builtins([None if value is msgspec.UNSET else value for value in values])
    sources = [(event.source, position) for event, position in each_task]
    inputs = [(at.timestamp, at.partition, at.offset) if at else (own[0], NO_PARTITION, own[2]) for at, own in sources]
    return labeled(kind).rows(columns, inputs)


def positions_of(rows: pa.Table) -> list[Position]:
    return list(zip(*(rows[name].to_pylist() for name in _POSITION), strict=True))


def events_of(kind: Kind, rows: pa.Table) -> Iterator[Event]:
    return (msgspec.convert(row, EVENT_TYPES[kind]) for row in rows.to_pylist())


def labeled_events_of(kind: Kind, rows: pa.Table) -> Iterator[LabeledEvent]:
    """Yield an event for each row, and so for each task."""
    for row in rows.to_pylist():
        result = Result(row["label"], row["scores"] and dict(row["scores"]), row["abstained"], row["model"])
        source = Source("", *(row[name] for name in ("partition", "offset", "timestamp")))
        yield LabeledEvent(kind=kind, labels={row["task"]: result}, source=source, **{n: row[n] for n in _OF_EVENT})
