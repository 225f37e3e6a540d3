"""Reads the records of a kind whose settings say `envelope = "debezium"`, so that nothing has to be guessed."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.dates import read_date
from subtone_workers.core.decoding.envelopes import Change, change_in, is_marked_deleted, without_schema
from subtone_workers.core.decoding.readers import READERS

_TRUNCATE_OPERATION = "t"
_OPERATIONS = ("c", "r", "u", "d", "m", _TRUNCATE_OPERATION)
_EPOCH = date(1970, 1, 1)
# This is in 2070. A spreadsheet's day numbers since 2000 are larger, and the same kind may be read from a file.
_LAST_EPOCH_DAY = 36_525


def read_change(record: Mapping[str, Any]) -> Change:
    """Return the row of an envelope, or of a record that the connector has flattened."""
    payload = without_schema(record)
    if payload is None:
        return Change({}, is_deletion=True)
    if not isinstance(payload, Mapping):
        raise BadRecordError("not_an_object", f"the payload is a {type(payload).__name__}, not an object")
    if not _is_envelope(payload):
        return Change(payload, is_deletion=is_marked_deleted(payload), is_keyed=True)

    if payload["op"] == _TRUNCATE_OPERATION:
        raise BadRecordError("truncated_table", "the table was truncated, which names no rows, so none was erased")
    change = change_in(payload)
    if change is None:
        raise BadRecordError("no_text", "the change has no row in `after`")
    return change


def read_debezium_date(value: object) -> str | None:
    """As `read_date`, and a small integer is a `DATE` column, in days since 1970."""
    if isinstance(value, Mapping) and value.keys() == {"int"}:
        value = value["int"]
    # Zero is what a connector writes for a missing date in a column that cannot be null.
    if type(value) is int and 0 < abs(value) <= _LAST_EPOCH_DAY:
        value = _EPOCH + timedelta(days=value)
    return read_date(value)


def _is_envelope(payload: Mapping[str, Any]) -> bool:
    """A flattened row may have a column named `op`."""
    has_other_parts = "after" in payload or "before" in payload or isinstance(payload.get("source"), Mapping)
    return has_other_parts and payload.get("op") in _OPERATIONS


DEBEZIUM_READERS = READERS | {field: read_debezium_date for field, reader in READERS.items() if reader is read_date}
