"""Tells which record a Kafka key names."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from subtone_workers.core.decoding.envelopes import without_schema
from subtone_workers.core.decoding.readers import is_wrapped_id, read_id

_JSON_STARTS = ('"', "{", "[")
_WHOLE_FLOAT = re.compile(r"-?\d+\.0")
# Kafka Connect's StringConverter writes a key like this.
_CONNECT_STRUCT = re.compile(r"Struct\{(.*)\}", re.DOTALL)
_STRUCT_FIELD = re.compile(r"(\w+)=([^=]+)")

FieldChoice = Callable[[Collection[str]], str | None]
"""Picks, from the names of a key's fields, the one that holds the id."""


@dataclass(frozen=True, slots=True)
class KeyIds:
    """The ids that a key can mean, the likeliest first."""

    ids: list[str]
    lacks_id_field: bool = False
    """Whether the key has fields, and none of them is known to hold the id."""


@dataclass(frozen=True, slots=True)
class IdField:
    """The name that ends the id's path, and the two ways to look for it in a key."""

    name: str
    is_mapped: bool

    def choose_certain(self, names: Collection[str]) -> str | None:
        """Pick the id's field, for a record that has an id of its own.

        It must be certain, since a primary key under another name may be another record's id.
        """
        if self.name in names:
            return self.name
        for name in names:
            is_sole_id = not self.is_mapped and len(names) == 1 and name.lower().endswith("id")
            if is_sole_id or name.lower() == self.name.lower():
                return name
        return None

    def choose_likeliest(self, names: Collection[str]) -> str | None:
        """Pick the id's field, for a record that takes its id from the key."""
        for name in (self.name, "id"):
            if name in names:
                return name
        if len(names) == 1:
            return next(iter(names))
        return None


def id_of_key(key: bytes) -> str:
    """Read a key as plain text."""
    return key.decode(errors="backslashreplace")


def ids_without_mapping(key: bytes) -> list[str]:
    """Return the ids that a key can mean to a reader of labels, which knows no mapping."""
    id_field = IdField("id", is_mapped=True)
    key_ids = read_key_text(id_of_key(key), id_field.choose_certain)
    return list(dict.fromkeys(key_ids.ids))


def read_key_text(text: str, choose_field: FieldChoice) -> KeyIds:
    """Read a key of text or JSON. The text itself is always one of its ids."""
    if _WHOLE_FLOAT.fullmatch(text):
        return KeyIds([text, text.removesuffix(".0")])

    struct = _CONNECT_STRUCT.fullmatch(text)
    if struct:
        fields = _struct_fields(struct[1])
        id_name = choose_field(fields)
        if not id_name:
            return KeyIds([text], lacks_id_field=True)
        return KeyIds([fields[id_name], text])

    # Other numbers stay as they are written: the ids 1.10 and 12e3 are not 1.1 and 12000.
    if not text.lstrip().startswith(_JSON_STARTS):
        return KeyIds([text])
    try:
        parsed = read_key_value(msgspec.json.decode(text), choose_field)
    except (ValueError, RecursionError):
        return KeyIds([text])
    return KeyIds([*parsed.ids, text], parsed.lacks_id_field)


def read_key_value(key: Any, choose_field: FieldChoice) -> KeyIds:
    """As `read_key_text`, for a key that is already parsed."""
    key = without_schema(key)
    whole_key = read_id(key)
    if not whole_key:
        return KeyIds([])
    if not isinstance(key, Mapping) or is_wrapped_id(key):
        return KeyIds([whole_key])

    first_name = next(iter(key))
    if len(key) == 1 and first_name.startswith("$"):
        # An event keeps an id such as {"$oid": "..."} whole, unless a connector flattened it.
        return KeyIds([whole_key, *_ids_in_field(key[first_name], choose_field)])

    id_name = choose_field(key)
    if id_name is None:
        return KeyIds([whole_key], lacks_id_field=True)
    return KeyIds([*_ids_in_field(key[id_name], choose_field), whole_key])


def _ids_in_field(value: Any, choose_field: FieldChoice) -> list[str]:
    # MongoDB's connector writes the id as JSON inside a string.
    if isinstance(value, str) and value.startswith(_JSON_STARTS):
        return read_key_text(value, choose_field).ids
    return read_key_value(value, choose_field).ids


def _struct_fields(content: str) -> dict[str, str]:
    """Read the inside of `Struct{...}`. Nothing is quoted, so only a key of one field can be read for certain."""
    field = _STRUCT_FIELD.fullmatch(content)
    if not field or "," in content:
        return {}
    name, value = field.groups()
    return {name: value}
