"""Finds the schema registry's frame of a record's key and value: in a header, or else before the payload."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.framing import GUID_MARK, ID_MARK, Framed, Unframe, as_json
from subtone_workers.core.decoding.parsing import too_large
from subtone_workers.core.decoding.shortcut import MAX_RECORD_BYTES
from subtone_workers.core.records.record import Record

KEY_SCHEMA_HEADER = "__key_schema_id"
VALUE_SCHEMA_HEADER = "__value_schema_id"
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def values_of(records: Sequence[Record], unframe: Unframe | None) -> list[Any]:
    """Return each value as JSON bytes, as the values that its Avro or Protobuf holds, as None, or as its error.

    An outage of the registry raises `TryAgainError`.
    """
    if unframe is None:
        return list(map(attrgetter("value"), records))
    return [value_of(record, unframe) for record in records]


def json_of(record: Record, unframe: Unframe | None) -> bytes:
    """Return a record's value as JSON, or raise `BadRecordError`."""
    value = value_of(record, unframe)
    if isinstance(value, BadRecordError):
        raise value
    return as_json(value)


def keys_of(records: Sequence[Record], unframe: Unframe | None) -> Iterable[bytes | None]:
    """Return the keys, each joined to its frame. They are not read yet, since most records do not need theirs."""
    if unframe is None:
        return map(attrgetter("key"), records)
    return [key_of(record, unframe) for record in records]


def key_of(record: Record, unframe: Unframe | None) -> bytes | None:
    if unframe is None:
        return record.key
    return _framed(record, record.key, KEY_SCHEMA_HEADER, "-key") or record.key


def value_of(record: Record, unframe: Unframe | None) -> Any:
    if unframe is None:
        return record.value
    framed = _framed(record, record.value, VALUE_SCHEMA_HEADER, "-value")
    if framed is None:
        return record.value
    if len(framed) > MAX_RECORD_BYTES:
        return too_large()
    try:
        return unframe(framed)
    except BadRecordError as error:
        return error.with_traceback(None)


def _framed(record: Record, data: bytes | None, header_name: str, subject_suffix: str) -> Framed | None:
    if data is None:
        return None
    frame = dict(record.headers).get(header_name) if record.headers else None
    # A JSON object needs no schema, and its header may be left over from the record that it was made of.
    if frame and frame.startswith((ID_MARK, GUID_MARK)) and not _is_json_object(data):
        framed = Framed(frame + data)
    elif data.startswith(ID_MARK):
        framed = Framed(data)
    else:
        return None
    framed.subject = record.topic + subject_suffix
    return framed


def _is_json_object(data: bytes) -> bool:
    if not data.startswith(b"{"):
        return False
    try:
        _check_json(data)
    except (ValueError, RecursionError):
        return False
    return True
