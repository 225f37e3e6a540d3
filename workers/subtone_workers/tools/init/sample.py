"""Reads the first events of a file in which no path is known yet."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.core.decoding.envelopes import change_in
from subtone_workers.core.decoding.parsing import parse_json
from subtone_workers.core.decoding.paths import RecordPaths
from subtone_workers.core.decoding.rich_text import is_prose
from subtone_workers.runtime.files.frames import FrameReader
from subtone_workers.runtime.files.reading import read_records_at
from subtone_workers.tools.init.fields import Row

_SAMPLE_SIZE = 1000


def read_sample(path: Path) -> list[Row]:
    """Return the events as the decoder would see them, and so without their envelopes."""
    records = []
    errors = []
    for position, record in islice(read_records_at(path, RecordPaths.unknown()), _SAMPLE_SIZE):
        try:
            records.append(_parsed(record))
        except BadRecordError as error:
            errors.append(f"{position}: {error}")
    if not records:
        cause = errors[0] if errors else "it is empty"
        raise SubtoneError(f"{path} holds no events; {cause}")
    if len(records) == 1:
        records = _records_inside(records[0])[:_SAMPLE_SIZE]
    return list(_rows_of(records))


def _parsed(record: Any) -> Row:
    if isinstance(record, BadRecordError):
        raise record
    if isinstance(record, bytes):
        record = parse_json(record)
    if not isinstance(record, Mapping):
        raise BadRecordError("not_an_object", "the record is not a JSON object")
    return record


def _records_inside(document: Row) -> list[Row]:
    """A lone object may be one event, a data frame's columns, or an API's page of events."""
    if any(map(is_prose, document.values())):
        return [document]
    pages: list[list[Row]] = [value for value in document.values() if _is_list_of_objects(value)]
    if pages:
        return max(pages, key=len)
    if all(map(_is_column, document.values())):
        return FrameReader(RecordPaths.unknown(text=tuple(document))).records_in(document) or [document]
    return [document]


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, Mapping) for item in value)


def _is_column(value: Any) -> bool:
    """pandas writes a column as an object, by row number."""
    if isinstance(value, Mapping):
        return all(str(key).isdecimal() for key in value)
    return isinstance(value, list)


def _rows_of(records: list[Row]) -> Iterator[Row]:
    for record in records:
        change = change_in(record)
        if change is None:
            yield record
        elif not change.is_deletion:
            yield change.row
