"""Reads single fields leniently. A reader returns None for a value that it cannot use."""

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
from subtone_workers.inputs.dates import read_date

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
# Avro's JSON form puts a union's value under the name of its type.
_AVRO_ID_TYPES = frozenset(("string", "int", "long"))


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


def read_id(value: Any) -> str | None:
    """An id such as MongoDB's `{"$oid": "..."}` becomes its JSON, so that it still tells records apart."""
    if isinstance(value, Mapping) and len(value) == 1 and value.keys() <= _AVRO_ID_TYPES:
        (value,) = value.values()
    if value and isinstance(value, Mapping | list | tuple):
        return msgspec.json.encode(writable(value), enc_hook=str).decode()
    return value.hex() if isinstance(value, bytes) else read_name(value)


def read_text(value: Any) -> str | None:
    """Read a string, or a list of paragraphs."""
    if isinstance(value, list | tuple):
        return "\n".join(whole_characters(part) for part in value if isinstance(part, str)) or None
    return read_name(value)


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str) and value.startswith("["):
        # A table's cell can hold a list only as JSON, or as pandas writes it.
        for parse in (msgspec.json.decode, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return list(parse(value))
    if isinstance(value, set):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else [value]


def read_names(value: Any) -> tuple[str, ...]:
    names = (read_name(item.get("name") if isinstance(item, Mapping) else item) for item in _as_list(value))
    return tuple(filter(None, names))


def read_tags(value: Any) -> tuple[str, ...]:
    """One string is a list, as people type it in a cell."""
    tags = read_names(value)
    return (
        tuple(filter(None, map(str.strip, re.split("[,;|]", tags[0]))))
        if isinstance(value, str) and tags == (value,)
        else tags
    )


def read_answers(value: Any) -> tuple[Answer, ...]:
    items = (item if isinstance(item, Mapping) else {"text": item} for item in _as_list(value))
    return tuple(Answer(text, item.get("best") is True) for item in items if (text := read_text(item.get("text"))))


def read_spans(value: Any) -> tuple[Span, ...] | None:
    if value == "":
        return None
    try:
        return msgspec.convert(_as_list(value), tuple[Span, ...], strict=False)
    except msgspec.ValidationError:
        # Detecting claims in their place would answer another question than the one asked.
        raise BadRecordError("bad_claims", "`claims` must be a list of [start, end] pairs") from None


READERS: dict[str, Callable[[Any], Any]] = {
    "id": read_id,
    "title": read_text,
    "body": read_text,
    "outlet": read_name,
    "authors": read_names,
    "published_at": read_date,
    "url": read_name,
    "tags": read_tags,
    "answers": read_answers,
    "thread": read_name,
    "author": read_name,
    "claims": read_spans,
}
