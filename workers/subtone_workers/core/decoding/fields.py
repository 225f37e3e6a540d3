"""Reads single fields leniently. A reader returns None for a value that it cannot use."""

import ast
import hashlib
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from numbers import Integral
from typing import Any
from uuid import UUID

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Answer, Event, Span
from subtone_workers.core.decoding.dates import read_date
from subtone_workers.core.decoding.nulls import NULL_MARKERS, is_null_marker
from subtone_workers.core.decoding.rich_text import UnreadTextError, unwrap_text

CONTENT_FIELDS = ("title", "body", "outlet", "url", "published_at", "thread", "author")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
# The JSON forms of Avro and MongoDB put a value under the name of its type.
_ID_TYPES = frozenset(("string", "int", "long", "$numberInt", "$numberLong"))
_NAME_KEYS = (
    "name", "display_name", "displayName", "full_name", "fullName", "username", "title", "label", "term", "rendered",
    "string", "text", "value", "href", "url", "slug", "domain", "long", "int", "id",
)  # fmt: skip
_NAME_PARTS = (("first_name", "last_name"), ("firstName", "lastName"), ("given", "family"), ("first", "last"))
_URL_KEYS = ("href", "url", "canonical", "rendered", "string", "value")
_STRUCTURE_STARTS = ('{"', "{'", '[{"', "[{'", '["', "['")
_NOTHING = frozenset(("", "null", "none", "nan", "nat", "na", "n/a", "<na>", "\\n", "[]"))


def find(record: Any, path: str) -> Any:
    """Follow a dotted path. A number picks from a list, and a name is looked up in each of its items."""
    if isinstance(record, Mapping) and path in record:
        return record[path]
    step, _, rest = path.partition(".")
    if isinstance(record, list | tuple):
        if not step.isdecimal():
            return [find(item, path) for item in record]
        value = record[int(step)] if int(step) < len(record) else None
    else:
        value = record.get(step) if isinstance(record, Mapping) else None
    return find(value, rest) if rest else value


def whole_characters(text: str) -> str:
    """Replace half an emoji, which no encoder accepts. Character offsets stay as they were."""
    return str(text if text.isascii() else _HALF_CHARACTER.sub("\ufffd", text))


def writable(value: Any) -> Any:
    """Return a carried value in a form that can be written as JSON."""
    if isinstance(value, str):
        return whole_characters(value)
    if isinstance(value, Mapping):
        return {whole_characters(str(key)): writable(item) for key, item in value.items()}
    return [writable(item) for item in value] if isinstance(value, list | tuple) else value


def read_name(value: Any) -> str | None:
    if isinstance(value, str):
        return whole_characters(value) or None
    if isinstance(value, float):
        # Spreadsheets and data frames turn the id 12 into 12.0.
        return str(value).removesuffix(".0") if math.isfinite(value) else None
    return str(value) if isinstance(value, Integral | Decimal | UUID | date) and not isinstance(value, bool) else None


def is_wrapped_id(value: Any) -> bool:
    return isinstance(value, Mapping) and len(value) == 1 and value.keys() <= _ID_TYPES


def read_id(value: Any) -> str | None:
    """An id such as MongoDB's `{"$oid": "..."}` becomes its JSON, so that it still tells records apart."""
    if type(value) is int:
        return str(value)
    if type(value) is str:
        return None if value in NULL_MARKERS else read_name(value)
    if is_wrapped_id(value):
        (value,) = value.values()
    if is_null_marker(value):
        return None
    if value and isinstance(value, Mapping | list | tuple):
        return msgspec.json.encode(writable(value), enc_hook=str).decode()
    return value.hex() if isinstance(value, bytes) else read_name(value)


def content_id(event: Event) -> str:
    """Return the id of an event that came without one."""
    content = [getattr(event, name, None) or None for name in CONTENT_FIELDS]
    return hashlib.blake2b(msgspec.json.encode(content), digest_size=16).hexdigest()


def read_wrapped_name(value: Any, keys: tuple[str, ...] = _NAME_KEYS) -> str | None:
    """Read a name that may stand in an object, such as `{"name": "..."}`, or alone in a list."""
    if isinstance(value, str):
        if not value.startswith(_STRUCTURE_STARTS):
            return read_name(value)
        value = _parse_cell(value)
    if isinstance(value, Mapping):
        for parts in _NAME_PARTS:
            if "name" not in value and (words := list(filter(None, map(read_name, map(value.get, parts))))):
                return " ".join(words)
        return next(filter(None, (read_wrapped_name(value[key], keys) for key in keys if key in value)), None)
    if isinstance(value, list | tuple):
        return read_wrapped_name(value[0], keys) if len(value) == 1 else None
    return read_name(value.decode(errors="replace") if isinstance(value, bytes) else value)


def read_url(value: Any) -> str | None:
    return read_wrapped_name(value, _URL_KEYS)


def read_text(value: Any) -> str | None:
    """Read a string, or text in a wrapper, a list of blocks or a tree. May raise as `unwrap_text` does."""
    if type(value) is str:
        return whole_characters(value) or None
    return read_name(value) or whole_characters(unwrap_text(value)) or None


def text_in_cell(cell: Any) -> Any:
    """A cell holds wrapped text as JSON, or as pandas writes it. Text that only looks so stays as it is."""
    if isinstance(cell, str) and cell.startswith(_STRUCTURE_STARTS):
        with suppress(UnreadTextError, UnicodeDecodeError, RecursionError):
            return unwrap_text(_parse_cell(cell)) or cell
    return cell


def is_blank(value: Any) -> bool:
    """Tell a value that says nothing from one that could not be read."""
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return all(is_blank(item) or isinstance(item, bool) for item in items)
    return value == b"" if isinstance(value, bytes) else str(value).strip().lower() in _NOTHING


def _parse_cell(cell: str) -> Any:
    for parse in (msgspec.json.decode, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return parse(cell)
    return cell


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, Mapping) and value.keys() == {"array"}:
        value = value["array"]
    if getattr(value, "ndim", 0):
        value = value.tolist()
    if isinstance(value, str) and value.startswith("["):
        # A table's cell can hold a list only as JSON, or as pandas writes it.
        value = _parse_cell(value)
    if isinstance(value, set):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else [value]


def read_names(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(read_wrapped_name, _as_list(value))))


def read_tags(value: Any) -> tuple[str, ...]:
    """One string is a list, as people type it in a cell."""
    tags = read_names(value)
    return (
        tuple(filter(None, map(str.strip, re.split("[,;|]", tags[0]))))
        if isinstance(value, str) and tags == (value,)
        else tags
    )


def read_answers(value: Any) -> tuple[Answer, ...]:
    answers = []
    for item in _as_list(value):
        is_object = isinstance(item, Mapping)
        if text := read_text(item.get("text", item.get("body", item)) if is_object else item):
            answers.append(Answer(text, is_object and item.get("best") is True))
    return tuple(answers)


def read_spans(value: Any) -> tuple[Span, ...] | None:
    if value == "":
        return None
    try:
        return msgspec.convert(_as_list(value), tuple[Span, ...], strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError):
        # Detecting claims in their place would answer another question than the one asked.
        raise BadRecordError("bad_claims", "`claims` must be a list of [start, end] pairs") from None


READERS: dict[str, Callable[[Any], Any]] = {
    "id": read_id,
    "title": read_text,
    "body": read_text,
    "outlet": read_wrapped_name,
    "authors": read_names,
    "published_at": read_date,
    "url": read_url,
    "tags": read_tags,
    "answers": read_answers,
    "thread": read_wrapped_name,
    "author": read_wrapped_name,
    "claims": read_spans,
}
