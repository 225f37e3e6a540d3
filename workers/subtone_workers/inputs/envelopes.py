"""Takes a row out of what Kafka Connect and Debezium wrap it in."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

DELETED_FIELD = "__deleted"
"""Debezium adds this to a row that it has flattened."""
ENVELOPE_FIELDS = frozenset((DELETED_FIELD, "payload", "op", "after"))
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
    mark = row.get(DELETED_FIELD)
    if isinstance(mark, Mapping):
        mark = mark.get("string", mark.get("boolean"))
    return mark is not None and str(mark).lower() == "true"


def change_in(record: Mapping[str, Any]) -> Change | None:
    """Return what a record without text of its own wraps, if it is an envelope."""
    payload = without_schema(record)
    if not isinstance(payload, Mapping):
        return None
    if payload.get("op") == "d" and not payload.get("after"):
        return Change(_row(payload.get("before")), is_deletion=True, is_keyed=True)
    if payload.get("after") and ("op" in payload or "before" in payload):
        return Change(_row(payload["after"]), is_keyed=True)
    if payload is not record:
        return Change(payload, is_deletion=is_marked_deleted(payload))
    return None


def path_in_row(path: str) -> str:
    """Return a path that was mapped through the envelope, such as `after.id`, as a path in the row."""
    for step in _ENVELOPE_STEPS:
        path = path.removeprefix(step)
    return path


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
