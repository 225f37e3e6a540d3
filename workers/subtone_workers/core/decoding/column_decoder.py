"""Decodes a table's rows, with no dict for those that hold only plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import GROUPING_FIELDS, Event
from subtone_workers.core.decoding.aliases import BODY_LIKE_CHARACTERS, is_alias
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.envelopes import ENVELOPE_FIELDS
from subtone_workers.core.decoding.field_reader import PARAGRAPH_BREAK
from subtone_workers.core.decoding.fields import find
from subtone_workers.core.decoding.paths import first_step
from subtone_workers.core.decoding.plain_texts import as_records, is_json_record, path_of_plain_text
from subtone_workers.core.decoding.shortcut import (
    DECODING_ERRORS,
    MAX_ID_CHARACTERS,
    check_as_json_would,
    is_plain_text,
)

Column = list[Any]
DecodedRows = list[Event | BadRecordError]


@dataclass
class Cells:
    """Some rows of a table, as Python values by column."""

    row_count: int
    columns: dict[str, Column] = field(default_factory=dict)
    errors: dict[int, BadRecordError] = field(default_factory=dict)
    """The rows with a value that Python cannot hold."""

    def record(self, row: int) -> dict[str, Any] | BadRecordError:
        if row in self.errors:
            return self.errors[row]
        return {name: column[row] for name, column in self.columns.items()}

    def at(self, path: str) -> Column:
        """As `find`, for every row."""
        if path in self.columns:
            return self.columns[path]
        step, _, rest = path.partition(".")
        if step not in self.columns:
            return [None] * self.row_count
        return [find(value, rest) for value in self.columns[step]]


class ColumnDecoder:
    """Gives what `EventDecoder` would give, and hands it every row about which there is any doubt.

    Without `needs_whole_events`, an event may lack its id and its `GROUPING_FIELDS`, on which no score depends.
    """

    def __init__(self, decoder: EventDecoder, *, needs_whole_events: bool) -> None:
        kind = decoder.kind
        self._decoder = decoder
        self._kind = kind
        self._needs_whole_events = needs_whole_events
        self._may_guess_body = "body" in decoder.fields.guessable_fields
        self._id_and_text_names = _names_along([decoder.paths.id, *decoder.paths.text])
        further_fields = kind.paths.keys() - Event.__struct_fields__
        if not needs_whole_events:
            further_fields.difference_update(GROUPING_FIELDS)
        self._further_names = _names_along([kind.paths[name] for name in further_fields])

    def columns_to_read(self, names: Sequence[str], names_with_text: Sequence[str]) -> set[str]:
        """Return the columns that can make a difference, so that the rest of a wide table costs nothing."""
        if self._kind.envelope or not ENVELOPE_FIELDS.isdisjoint(names):
            return set(names)
        wanted = self._id_and_text_names.union(self._further_names, filter(is_alias, names))
        if self._may_guess_body:
            wanted.update(names_with_text)
        return wanted.intersection(names)

    def decode(self, cells: Cells) -> DecodedRows:
        events: list[Any] = self._plain_events(cells) or [None] * cells.row_count
        rows_in_doubt = [row for row, event in enumerate(events) if event is None]
        outcomes = self._decode_records(list(map(cells.record, rows_in_doubt)))
        for row, outcome in zip(rows_in_doubt, outcomes, strict=True):
            events[row] = outcome
        return events

    def decode_values(self, values: Column) -> DecodedRows:
        """Decode a column that stands alone. Each value is a text or a whole record."""
        if _are_strings(values) and not any(is_json_record(text) for text in values if text and "{" in text):
            return self.decode(Cells(len(values), {path_of_plain_text(self._kind): values}))
        return self._decode_records(as_records(values, self._kind))

    def _decode_records(self, records: Sequence[Any]) -> DecodedRows:
        outcomes = self._decoder.decode_batch(records)
        return [outcome if isinstance(outcome, BadRecordError) else outcome[0] for outcome in outcomes]

    def _plain_events(self, cells: Cells) -> list[Event | None]:
        """Return None for each row in doubt, or nothing if all are."""
        other_names = cells.columns.keys() - self._id_and_text_names
        if cells.errors or self._needs_whole_events or self._may_hold_further_fields(cells, other_names):
            return []
        if not _are_usable_ids(cells.at(self._decoder.paths.id)):
            return []
        texts_by_path = {path: cells.at(path) for path in self._decoder.paths.text if _has_column(cells, path)}
        if not all(map(_are_strings, texts_by_path.values())):
            return []

        titles = self._texts_of("title", texts_by_path, cells.row_count)
        bodies = self._texts_of("body", texts_by_path, cells.row_count)
        for path in self._kind.more_body_paths:
            if path in texts_by_path:
                bodies = list(map(_join_paragraphs, bodies, texts_by_path[path]))
        # Where a long text stands in another column, a title is not to be labeled alone.
        is_title_enough = all(_are_short(cells.columns[name], BODY_LIKE_CHARACTERS) for name in other_names)

        # Dense, because this runs for each row.
        event_type = self._kind.event_type
        events = [
            event_type(title=title or None, body=body or None) if body or (title and is_title_enough) else None
            for title, body in zip(titles, bodies, strict=True)
        ]
        for texts in texts_by_path.values():
            for row in _rows_that_are_not_plain(texts):
                events[row] = None
        return events

    def _may_hold_further_fields(self, cells: Cells, other_names: set[str]) -> bool:
        if self._kind.envelope or not ENVELOPE_FIELDS.isdisjoint(cells.columns):
            return True
        return not self._further_names.isdisjoint(cells.columns) or any(map(is_alias, other_names))

    def _texts_of(self, field_name: str, texts_by_path: dict[str, Column], row_count: int) -> Column:
        paths = (self._kind.paths.get(field_name), self._kind.second_names.get(field_name))
        columns = [texts_by_path[path] for path in paths if path in texts_by_path]
        if not columns:
            return [None] * row_count
        if len(columns) == 1:
            return columns[0]
        return [first or second for first, second in zip(*columns, strict=True)]


def _names_along(paths: Sequence[str]) -> set[str]:
    """A nested path may be one column, or lead into one."""
    return {*paths, *map(first_step, paths)}


def _has_column(cells: Cells, path: str) -> bool:
    return path in cells.columns or first_step(path) in cells.columns


def _are_strings(values: Column) -> bool:
    if not set(map(type, values)) <= {str, NoneType}:
        return False
    try:
        check_as_json_would(values)
    except DECODING_ERRORS:
        return False
    return True


def _are_short(values: Column, most_characters: int) -> bool:
    return _are_strings(values) and max(map(len, filter(None, values)), default=0) <= most_characters


def _are_usable_ids(ids: Column) -> bool:
    return set(map(type, ids)) <= {int, float, NoneType} or _are_short(ids, MAX_ID_CHARACTERS)


def _join_paragraphs(first: str | None, second: str | None) -> str | None:
    if first and second:
        return f"{first}{PARAGRAPH_BREAK}{second}"
    return first or second


def _rows_that_are_not_plain(texts: Column) -> list[int]:
    return [row for row, text in enumerate(texts) if text and not is_plain_text(text)]
