"""Tells which record a Kafka key names."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from subtone_workers.inputs.envelopes import without_schema
from subtone_workers.inputs.fields import read_id

_JSON_STARTS = ('"', "{", "[")
_WHOLE_FLOAT = re.compile(r"-?\d+\.0")
# Kafka Connect's StringConverter writes a key of one field like this.
_CONNECT_STRUCT = re.compile(r"Struct\{\w+=([^,=]+)\}")


def id_of_key(key: bytes) -> str:
    """Read a key as plain text."""
    return key.decode(errors="backslashreplace")


def ids_in_text(text: str, id_field: str) -> list[str]:
    """Return the ids that a key of text or JSON can mean, the likeliest first. The text itself is always one."""
    if _WHOLE_FLOAT.fullmatch(text):
        return [text, text.removesuffix(".0")]
    if struct := _CONNECT_STRUCT.fullmatch(text):
        return [struct[1], text]
    # Other numbers stay as they are written: the ids 1.10 and 12e3 are not 1.1 and 12000.
    if not text.lstrip().startswith(_JSON_STARTS):
        return [text]
    try:
        return [*ids_in_value(msgspec.json.decode(text), id_field), text]
    except (ValueError, RecursionError):
        return [text]


def ids_in_value(key: Any, id_field: str) -> list[str]:
    """As `ids_in_text`, for a key that is already parsed."""
    key = without_schema(key)
    whole = read_id(key)
    if not whole:
        return []
    if not isinstance(key, Mapping):
        return [whole]
    name = _id_field_of(key, id_field)
    if name is None:
        return [whole]
    value = key[name]
    # MongoDB's connector writes the id as JSON inside a string.
    is_nested_json = isinstance(value, str) and value.startswith(_JSON_STARTS)
    inner = ids_in_text(value, id_field) if is_nested_json else ids_in_value(value, id_field)
    # An event keeps an id such as {"$oid": "..."} whole, unless a connector flattened it.
    return [whole, *inner] if name.startswith("$") else [*inner, whole]


def _id_field_of(key: Mapping[str, Any], id_field: str) -> str | None:
    for name in (id_field, "id"):
        if name in key:
            return name
    return next(iter(key)) if len(key) == 1 else None
