"""The archive's tables, and how events become their rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

from subtone_schemas.events import GROUPING_FIELDS, Event, Feedback, event_type, grouped_type
from subtone_schemas.labeled import LabeledEvent, Result, Source
from subtone_schemas.position import NO_PARTITION, UNKNOWN_TOPIC, Position

ARCHIVE_FORMAT = 2
ADDED_COLUMNS = ("topic_id", "labels", "tier", *GROUPING_FIELDS, "noted_at")
"""Format 1 lacks these, and they are null in its rows."""
FORMAT_KEY = "subtone.format"
FORMAT_METADATA = {FORMAT_KEY: str(ARCHIVE_FORMAT)}
FOREVER = 2**62
"""The timestamp of an erasure that also covers every later record."""

_POSITION_COLUMNS = {"timestamp": pa.int64(), "partition": pa.int32(), "offset": pa.int64(), "topic_id": pa.string()}
_SPAN = pa.list_(pa.int64())
_NON_TEXT_COLUMNS = {
    "authors": pa.list_(pa.string()),
    "labels": pa.list_(pa.string()),
    "tags": pa.list_(pa.string()),
    "answers": pa.list_(pa.struct({"text": pa.string(), "best": pa.bool_()})),
    "claims": pa.list_(_SPAN),
    "noted_at": pa.int64(),
    "scores": pa.map_(pa.string(), pa.float64()),
    "factors": pa.map_(pa.string(), pa.float64()),
    "pairs": pa.list_(pa.struct({"claim": _SPAN, "sentence": _SPAN, "score": pa.float64()})),
}
_LABELED_EVENT_FIELDS = ("id", "title", "outlet", "published_at", "url", "origin", "labeled_at", *GROUPING_FIELDS)
_RESULT_FIELDS = ("label", "scores", "abstained", "model")
_OPTIONAL_RESULT_FIELDS = ("pairs", "issue", "factors", "labels", "tier")


class KindFolder(StrEnum):
    """The folders at the top of the archive that hold a table for each kind."""

    RAW = "raw"
    LABELED = "labeled"
    EXAMPLES = "examples"
    ERASURES = "erasures"


@dataclass(frozen=True)
class Table:
    """A folder of Parquet files with the same columns: `fields`, and the position of each row's input."""

    folder: str
    fields: tuple[str, ...]
    identity: tuple[str, ...] = ("id",)
    """Of the rows that agree on these columns, readers see the latest."""
    erased_with: str | None = None
    """The kind whose ledger erases rows of this table."""

    @property
    def keys(self) -> list[str]:
        """The columns that tell which rows count. They hold no text."""
        keys = [*self.identity, *_POSITION_COLUMNS]
        if "labeled_at" in self.fields:
            keys.append("labeled_at")
        return keys

    @property
    def schema(self) -> pa.Schema:
        columns = {name: _NON_TEXT_COLUMNS.get(name, pa.string()) for name in self.fields}
        return pa.schema(columns | _POSITION_COLUMNS, metadata=FORMAT_METADATA)

    def rows(self, columns: Mapping[str, Sequence[Any]], positions: Sequence[Position]) -> pa.Table:
        position_columns = columns_of(positions, list(_POSITION_COLUMNS))
        return pa.table({**columns, **position_columns}, self.schema)


def raw(kind: str) -> Table:
    """A row per event, whichever of the kind's topics it came from."""
    return Table(f"{KindFolder.RAW}/{kind}", grouped_type(kind).__struct_fields__, erased_with=kind)


def labeled(kind: str) -> Table:
    """A row per event and task, at the position of the event's input."""
    fields = (*_LABELED_EVENT_FIELDS, "task", *_RESULT_FIELDS, *_OPTIONAL_RESULT_FIELDS)
    return Table(f"{KindFolder.LABELED}/{kind}", fields, identity=("id", "task"), erased_with=kind)


def erasures(kind: str) -> Table:
    """The ledger. It holds ids and no text, and never expires. `noted_at` is in microseconds."""
    return Table(f"{KindFolder.ERASURES}/{kind}", ("id", "noted_at"))


FEEDBACK = Table("feedback", Feedback.__struct_fields__, identity=("id", "task"))


def columns_of(items: Sequence[object], names: Sequence[str]) -> dict[str, list[Any]]:
    """Return a column of the items' values for each attribute."""
    return {name: list(map(attrgetter(name), items)) for name in names}


def struct_rows(table: Table, items: Sequence[Event | Feedback], positions: Sequence[Position]) -> pa.Table:
    """The items have one type. A column that it lacks, such as `by`, is null."""
    names = [name for name in table.fields if items and hasattr(items[0], name)]
    columns = columns_of(items, names)
    for name in set(table.fields).difference(names):
        columns[name] = pa.nulls(len(items))
    if "answers" in names:
        columns["answers"] = msgspec.to_builtins(columns["answers"])
    return table.rows(columns, positions)


def labeled_rows(kind: str, events: Sequence[LabeledEvent], positions: Sequence[Position]) -> pa.Table:
    """Return a row for each task of each event. `positions` are those on the labeled topic."""
    row_events = []
    row_positions = []
    tasks = []
    results = []
    for event, position in zip(events, positions, strict=True):
        input_position = _input_position(event, position)
        for task, result in event.labels.items():
            row_events.append(event)
            row_positions.append(input_position)
            tasks.append(task)
            results.append(result)

    columns = columns_of(row_events, _LABELED_EVENT_FIELDS)
    columns["task"] = tasks
    columns |= columns_of(results, _RESULT_FIELDS)
    for name, values in columns_of(results, _OPTIONAL_RESULT_FIELDS).items():
        columns[name] = msgspec.to_builtins([None if value is msgspec.UNSET else value for value in values])
    return labeled(kind).rows(columns, row_positions)


def positions_of(rows: pa.Table) -> list[Position]:
    position_rows = rows.select(list(_POSITION_COLUMNS)).to_pylist()
    return list(map(_position_of, position_rows))


def events_of(kind: str, rows: pa.Table) -> Iterator[Event]:
    struct_type = event_type(kind)
    for name in GROUPING_FIELDS:
        if name in rows.column_names and rows[name].null_count < len(rows):
            struct_type = grouped_type(kind)
    for row in rows.to_pylist():
        yield msgspec.convert(row, struct_type)


def labeled_events_of(kind: str, rows: pa.Table) -> Iterator[LabeledEvent]:
    """Yield an event for each row, and so for each task."""
    for row in rows.to_pylist():
        fields = {name: row[name] for name in _LABELED_EVENT_FIELDS}
        labels = {row["task"]: _result_of(row)}
        source = Source.at("", _position_of(row))
        yield LabeledEvent(kind=kind, labels=labels, source=source, **fields)


def _input_position(event: LabeledEvent, own_position: Position) -> Position:
    if event.source:
        return event.source.position()
    return Position(own_position.timestamp, NO_PARTITION, own_position.offset)


def _position_of(row: Mapping[str, Any]) -> Position:
    return Position(row["timestamp"], row["partition"], row["offset"], "", row["topic_id"] or UNKNOWN_TOPIC)


def _result_of(row: Mapping[str, Any]) -> Result:
    scores = row["scores"]
    if scores:
        scores = dict(scores)
    result = Result(row["label"], scores, row["abstained"], row["model"])
    if row["labels"] is not None:
        result.labels = row["labels"]
    if row["tier"] is not None:
        result.tier = row["tier"]
    return result
