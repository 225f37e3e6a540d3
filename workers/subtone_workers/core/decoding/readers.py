"""Reads single fields leniently. A reader returns None, or nothing, for a value that it cannot use."""

import ast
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
from subtone_schemas.events import Answer, Span
from subtone_workers.core.decoding.dates import read_date
from subtone_workers.core.decoding.fields import replace_surrogates, to_json_safe
from subtone_workers.core.decoding.nulls import NULL_MARKERS, is_null_marker
from subtone_workers.core.decoding.rich_text import UnreadTextError, unwrap_text

LITERAL_ERRORS = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
"""What `ast.literal_eval` raises on text that is no Python literal."""

# The JSON forms of Avro and MongoDB put a value under the name of its type.
_ID_TYPES = frozenset(("string", "int", "long", "$numberInt", "$numberLong"))
_NAME_KEYS = (
    "name", "display_name", "displayName", "full_name", "fullName", "username", "title", "label", "term", "rendered",
    "string", "text", "value", "href", "url", "slug", "domain", "long", "int", "id",
)  # fmt: skip
_NAME_PARTS = (("first_name", "last_name"), ("firstName", "lastName"), ("given", "family"), ("first", "last"))
_URL_KEYS = ("href", "url", "canonical", "rendered", "string", "value")
_STRUCTURE_STARTS = ('{"', "{'", '[{"', "[{'", '["', "['")
_TAG_SEPARATOR = re.compile("[,;|]")


def read_name(value: Any) -> str | None:
    """Read a string, or a number, a date or a UUID as text."""
    if isinstance(value, str):
        return replace_surrogates(value) or None
    if isinstance(value, float) and math.isfinite(value):
        # Spreadsheets and data frames turn the id 12 into 12.0.
        return str(value).removesuffix(".0")
    if isinstance(value, Integral | Decimal | UUID | date) and not isinstance(value, bool):
        return str(value)
    return None


def is_wrapped_id(value: Any) -> bool:
    return isinstance(value, Mapping) and len(value) == 1 and value.keys() <= _ID_TYPES


def read_id(value: Any) -> str | None:
    """Read an id. One such as MongoDB's `{"$oid": "..."}` becomes its JSON, so that it still tells records apart."""
    if type(value) is int:
        return str(value)
    if type(value) is str and value not in NULL_MARKERS:
        return read_name(value)

    if is_wrapped_id(value):
        (value,) = value.values()
    if is_null_marker(value):
        return None
    if value and isinstance(value, Mapping | list | tuple):
        return msgspec.json.encode(to_json_safe(value), enc_hook=str).decode()
    if isinstance(value, bytes):
        return value.hex()
    return read_name(value)


def read_wrapped_name(value: Any, keys: tuple[str, ...] = _NAME_KEYS) -> str | None:
    """Read a name that may stand in an object, such as `{"name": "..."}`, or alone in a list."""
    if isinstance(value, str):
        if not value.startswith(_STRUCTURE_STARTS):
            return read_name(value)
        value = _parse_cell(value)

    if isinstance(value, Mapping):
        return _name_in_object(value, keys)
    if isinstance(value, list | tuple) and len(value) == 1:
        return read_wrapped_name(value[0], keys)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return read_name(value)


def read_group(value: Any) -> str | None:
    """Read the value of a kind's `by` field, which may also be a flag."""
    if isinstance(value, bool):
        return str(value).lower()
    return read_wrapped_name(value)


def read_url(value: Any) -> str | None:
    return read_wrapped_name(value, _URL_KEYS)


def read_text(value: Any) -> str | None:
    """Read a string, or text in a wrapper, a list of blocks or a tree. May raise as `unwrap_text` does."""
    if type(value) is str:
        return replace_surrogates(value) or None
    name = read_name(value)
    if name:
        return name
    return replace_surrogates(unwrap_text(value)) or None


def text_in_cell(cell: Any) -> Any:
    """Unwrap the text that a table's cell holds as JSON, or as pandas writes it. Text that only looks so stays."""
    if isinstance(cell, str) and cell.startswith(_STRUCTURE_STARTS):
        with suppress(UnreadTextError, UnicodeDecodeError, RecursionError):
            return unwrap_text(_parse_cell(cell)) or cell
    return cell


def read_names(value: Any) -> tuple[str, ...]:
    names = map(read_wrapped_name, _as_list(value))
    return tuple(filter(None, names))


def read_tags(value: Any) -> tuple[str, ...]:
    """Read a list of tags, or one string of them as people type it in a cell."""
    tags = read_names(value)
    is_plain_string = isinstance(value, str) and tags == (value,)
    if not is_plain_string:
        return tags
    typed_tags = map(str.strip, _TAG_SEPARATOR.split(tags[0]))
    return tuple(filter(None, typed_tags))


def read_answers(value: Any) -> tuple[Answer, ...]:
    answers = []
    for answer in _as_list(value):
        content = answer
        is_best = False
        if isinstance(answer, Mapping):
            content = answer.get("text", answer.get("body", answer))
            is_best = answer.get("best") is True
        text = read_text(content)
        if text:
            answers.append(Answer(text, is_best))
    return tuple(answers)


def read_spans(value: Any) -> tuple[Span, ...] | None:
    if value == "":
        return None
    try:
        return msgspec.convert(_as_list(value), tuple[Span, ...], strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError):
        # Detecting claims in their place would answer another question than the one asked.
        raise BadRecordError("bad_claims", "`claims` must be a list of [start, end] pairs") from None


def _name_in_object(holder: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    if "name" not in holder:
        for part_keys in _NAME_PARTS:
            parts = [read_name(holder.get(key)) for key in part_keys]
            if any(parts):
                return " ".join(filter(None, parts))

    for key in keys:
        if key not in holder:
            continue
        name = read_wrapped_name(holder[key], keys)
        if name:
            return name
    return None


def _parse_cell(cell: str) -> Any:
    """Parse a list or an object as JSON or as pandas writes it, the only ways in which a table's cell holds one."""
    for parse in (msgspec.json.decode, ast.literal_eval):
        with suppress(*LITERAL_ERRORS):
            return parse(cell)
    return cell


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, Mapping) and value.keys() == {"array"}:
        value = value["array"]
    is_numpy_array = getattr(value, "ndim", 0)
    if is_numpy_array:
        value = value.tolist()
    if isinstance(value, str) and value.startswith("["):
        value = _parse_cell(value)

    if isinstance(value, set):
        return sorted(value, key=str)
    if isinstance(value, list | tuple):
        return list(value)
    return [value]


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
    "time": read_date,
    "by": read_group,
}
