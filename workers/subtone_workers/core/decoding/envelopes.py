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
    is_wrapped = isinstance(value, Mapping) and "payload" in value and value.keys() <= _WRAPPER_FIELDS
    return value["payload"] if is_wrapped else value


def is_marked_deleted(row: Mapping[str, Any]) -> bool:
    mark = _mark(row, DELETED_FIELD)
    return mark == "true" if mark else _mark(row, OPERATION_FIELD) == "d"


def is_change_event(record: Mapping[str, Any]) -> bool:
    """Tell Debezium's envelope, or a row that it has flattened, from any other record."""
    if ENVELOPE_FIELDS.isdisjoint(record):
        return False
    payload = without_schema(record)
    return isinstance(payload, Mapping) and (_has_row_after(payload) or not FLATTENED_FIELDS.isdisjoint(payload))


def change_in(record: Mapping[str, Any]) -> Change | None:
    """Return what a record without text of its own wraps, if it is an envelope."""
    payload = without_schema(record)
    if payload is None and "schema" in record:
        # Kafka Connect's JSON converter can write a tombstone so.
        return Change({}, is_deletion=True)
    if not isinstance(payload, Mapping):
        return None
    if payload.get("op") == "d" and not payload.get("after"):
        return Change(_row(payload.get("before")), is_deletion=True, is_keyed=True)
    if _has_row_after(payload):
        return Change(_row(payload["after"]), is_keyed=True)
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


def _mark(row: Mapping[str, Any], name: str) -> str:
    mark = row.get(name)
    if isinstance(mark, Mapping):
        mark = mark.get("string", mark.get("boolean"))
    return "" if mark is None else str(mark).lower()


def _row(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping) and len(value) == 1:
        # Avro's JSON form puts a union's value under the name of its type.
        ((name, inner),) = value.items()
        if str(name).rpartition(".")[2] in ("Value", "string"):
            value = inner
    if isinstance(value, str):
        # MongoDB's connector sends the document as JSON inside a string.
        with suppress(ValueError):
            value = msgspec.json.decode(value)
    return value if isinstance(value, Mapping) else {}
