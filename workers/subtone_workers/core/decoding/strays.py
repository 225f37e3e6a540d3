"""Finds our fields where a record holds them under another name."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from subtone_workers.core.decoding.nulls import is_null_marker
from subtone_workers.core.decoding.rich_text import is_prose, strings_in
from subtone_workers.core.text.markup import UNAVAILABLE_VALUE

_BODY_NAMES = """body content text selftext articlebody articletext bodytext bodyhtml fulltext maintext contenthtml
contenttext postcontent""".split()
# Each field's other names, as `column_key` spells them. The earlier name wins.
OTHER_NAMES = {
    "id": ["id"],
    "title": ["title", "headline"],
    "body": _BODY_NAMES,
    "outlet": ["outlet"],
    "published_at": ["publishedat"],
}
_ALL_NAMES = frozenset(name for names in OTHER_NAMES.values() for name in names)
BODY_LIKE_CHARACTERS = 200
_BODY_LIKE_SPACES = 20


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Make `Published At`, ` published-at` and `publishedAt` the same column."""
    return re.sub(r"[\W_]+", "", name).lower()


def may_be_ours(name: object) -> bool:
    return isinstance(name, str) and column_key(name[:80]) in _ALL_NAMES


def other_name(field: str, record: Mapping[str, Any], taken: Collection[str]) -> str | None:
    """Return the name under which a record seems to hold a field that it lacks."""
    names = {column_key(name[:80]): name for name in record if name not in taken and may_be_ours(name)}
    for key in OTHER_NAMES[field]:
        value = record.get(names[key]) if key in names else None
        if not value or is_null_marker(value):
            continue
        is_placeholder = isinstance(value, str) and value == UNAVAILABLE_VALUE
        # `content` may as well be a code, such as "video".
        if key == column_key(field) or is_placeholder or any(map(is_prose, strings_in(value))):
            return names[key]
    return None


def name_of_long_text(record: Mapping[str, Any], taken: Collection[str]) -> str | None:
    """Return the name of a field that we do not read, and that is long enough to be a body."""
    for name, value in record.items():
        if name not in taken and _is_long_text(value):
            return str(name)
    return None


def _is_long_text(value: Any) -> bool:
    texts = [each for each in strings_in(value) if isinstance(each, str) and is_prose(each)]
    if sum(map(len, texts)) <= BODY_LIKE_CHARACTERS:
        return False
    return sum(text.count(" ") for text in texts) >= _BODY_LIKE_SPACES or not all(map(str.isascii, texts))


def shown_name(name: str) -> str:
    """Keep a name fit for a log, though a record's keys may be anything."""
    return f"`{name}`" if re.fullmatch(r"[\w .:$@#-]{1,40}", name) else "another field"
