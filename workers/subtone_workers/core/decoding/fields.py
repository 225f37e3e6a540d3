"""Finds a field in a record, makes values safe to write, and gives an id to an event that has none."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from subtone_schemas.events import GROUPING_FIELDS, Event

CONTENT_FIELDS = ("title", "body", "outlet", "url", "published_at", "thread", "author")
REPLACEMENT_CHARACTER = "\ufffd"
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTENT_ID_BYTES = 16


def find(record: Any, path: str) -> Any:
    """Follow a dotted path. A number picks from a list, and a name is looked up in each of its items."""
    if isinstance(record, Mapping) and path in record:
        return record[path]

    step, _, rest = path.partition(".")
    value = None
    if isinstance(record, list | tuple):
        if not step.isdecimal():
            return [find(item, path) for item in record]
        if int(step) < len(record):
            value = record[int(step)]
    elif isinstance(record, Mapping):
        value = record.get(step)

    if rest:
        return find(value, rest)
    return value


def replace_surrogates(text: str) -> str:
    """Replace half an emoji, which no encoder accepts. Character offsets stay as they were."""
    if not text.isascii():
        text = _SURROGATE.sub(REPLACEMENT_CHARACTER, text)
    # No encoder accepts a subclass either, such as NumPy's.
    return str(text)


def to_json_safe(value: Any) -> Any:
    """Return a carried value in a form that can be written as JSON."""
    if isinstance(value, str):
        return replace_surrogates(value)
    if isinstance(value, Mapping):
        return {replace_surrogates(str(key)): to_json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_safe(item) for item in value]
    return value


def content_id(event: Event) -> str:
    """Return the id of an event that came without one: a hash of its content."""
    content = [getattr(event, name, None) or None for name in CONTENT_FIELDS]
    if hasattr(event, "by"):
        content += [getattr(event, name) for name in GROUPING_FIELDS]
    return hashlib.blake2b(msgspec.json.encode(content), digest_size=_CONTENT_ID_BYTES).hexdigest()
