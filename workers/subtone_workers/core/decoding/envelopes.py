"""Takes a row out of what Kafka Connect and Debezium wrap it in."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

DELETED_FIELD = "__deleted"
OPERATION_FIELD = "__op"
FLATTENED_FIELDS = frozenset((DELETED_FIELD, OPERATION_FIELD))
"""Debezium adds these to a row that it has flattened."""
ENVELOPE_FIELDS = frozenset((*FLATTENED_FIELDS, "payload", "op", "after"))
"""A record with none of these is plain."""
_WRAPPER_FIELDS = frozenset(("schema", "payload"))
_DELETE_OPERATION = "d"
_ENVELOPE_STEPS = ("payload.", "after.", "before.")


@dataclass(frozen=True, slots=True)
class Change:
    """A row as it is after a change, or as it was before its deletion."""

    row: Mapping[str, Any]
    is_deletion: bool = False
    is_keyed: bool = False
    """Whether the Kafka key is known to be the row's primary key."""


def without_schema(value: Any) -> Any:
    """Return the payload of Kafka Connect's JSON, and any other value as it is."""
    if isinstance(value, Mapping) and "payload" in value and value.keys() <= _WRAPPER_FIELDS:
        return value["payload"]
    return value


def is_marked_deleted(row: Mapping[str, Any]) -> bool:
    """Tell whether Debezium has marked a flattened row as deleted."""
    deleted_mark = _read_mark(row, DELETED_FIELD)
    if deleted_mark:
        return deleted_mark == "true"
    return _read_mark(row, OPERATION_FIELD) == _DELETE_OPERATION


def is_change_event(record: Mapping[str, Any]) -> bool:
    """Tell Debezium's envelope, or a row that it has flattened, from any other record."""
    if ENVELOPE_FIELDS.isdisjoint(record):
        return False
    payload = without_schema(record)
    if not isinstance(payload, Mapping):
        return False
    is_flattened = not FLATTENED_FIELDS.isdisjoint(payload)
    return is_flattened or _has_row_after(payload)


def change_in(record: Mapping[str, Any]) -> Change | None:
    """Return what a record without text of its own wraps, if it is an envelope."""
    payload = without_schema(record)
    if payload is None and "schema" in record:
        # Kafka Connect's JSON converter can write a tombstone so.
        return Change({}, is_deletion=True)
    if not isinstance(payload, Mapping):
        return None
    if payload.get("op") == _DELETE_OPERATION and not payload.get("after"):
        return Change(_read_row(payload.get("before")), is_deletion=True, is_keyed=True)
    if _has_row_after(payload):
        return Change(_read_row(payload["after"]), is_keyed=True)
    if payload is not record:
        return Change(payload, is_deletion=is_marked_deleted(payload))
    return None


def path_in_row(path: str) -> str:
    """Return a path that was mapped through the envelope, such as `after.id`, as a path in the row."""
    for step in _ENVELOPE_STEPS:
        path = path.removeprefix(step)
    return path


def _has_row_after(payload: Mapping[str, Any]) -> bool:
    return ("op" in payload or "before" in payload) and bool(payload.get("after"))


def _read_mark(row: Mapping[str, Any], name: str) -> str:
    mark = row.get(name)
    if isinstance(mark, Mapping):
        mark = mark.get("string", mark.get("boolean"))
    if mark is None:
        return ""
    return str(mark).lower()


def _read_row(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping) and len(value) == 1:
        # Avro's JSON form puts a union's value under the name of its type.
        (full_name,) = value
        type_name = str(full_name).rpartition(".")[2]
        if type_name in ("Value", "string"):
            value = value[full_name]
    if isinstance(value, str):
        # MongoDB's connector sends the document as JSON inside a string.
        with suppress(ValueError):
            value = msgspec.json.decode(value)
    if isinstance(value, Mapping):
        return value
    return {}
