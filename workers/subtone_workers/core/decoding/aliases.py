"""Finds our fields where a record holds them under an alias, such as `headline` for `title`."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from subtone_workers.core.decoding.nulls import is_null_marker
from subtone_workers.core.decoding.rich_text import is_prose, strings_in
from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE

ALIASES = {
    "id": ["id"],
    "title": ["title", "headline"],
    "body": [
        "body", "content", "text", "selftext", "articlebody", "articletext", "bodytext", "bodyhtml", "fulltext",
        "maintext", "contenthtml", "contenttext", "postcontent",
    ],
    "outlet": ["outlet"],
    "published_at": ["publishedat"],
}  # fmt: skip
"""Each field's aliases, as `column_key` spells them. The earlier one wins."""
_ALL_ALIASES = frozenset[str]().union(*ALIASES.values())

LONGEST_NAME = 80
"""A name that comes from a record is cut to this before `column_key` caches it, since it may be a whole text."""
BODY_LIKE_CHARACTERS = 200
_BODY_LIKE_SPACES = 20
_SAFE_TO_LOG = re.compile(r"[\w .:$@#-]{1,40}")


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Make `Published At`, ` published-at` and `publishedAt` the same column."""
    return re.sub(r"[\W_]+", "", name).lower()


def is_alias(name: object) -> bool:
    """Tell whether a name is an alias of any of our fields."""
    return isinstance(name, str) and column_key(name[:LONGEST_NAME]) in _ALL_ALIASES


def find_alias(field: str, record: Mapping[str, Any], used_names: Collection[str]) -> str | None:
    """Return the name under which a record seems to hold a field that it lacks."""
    name_by_key = {}
    for name in record:
        if name not in used_names and is_alias(name):
            name_by_key[column_key(name[:LONGEST_NAME])] = name

    for key in ALIASES[field]:
        if key not in name_by_key:
            continue
        name = name_by_key[key]
        value = record[name]
        if not value or is_null_marker(value):
            continue
        is_respelling = key == column_key(field)
        # `content` may as well be a code, such as "video".
        if is_respelling or _holds_text(value):
            return name
    return None


def find_long_text(record: Mapping[str, Any], used_names: Collection[str]) -> str | None:
    """Return the name of a field that we do not read, and that is long enough to be a body."""
    for name, value in record.items():
        if name not in used_names and _is_long_text(value):
            return str(name)
    return None


def name_for_log(name: str) -> str:
    """Keep a name fit for a log, though a record's keys may be anything."""
    if _SAFE_TO_LOG.fullmatch(name):
        return f"`{name}`"
    return "another field"


def _holds_text(value: Any) -> bool:
    is_placeholder = isinstance(value, str) and value == UNAVAILABLE_VALUE
    return is_placeholder or any(map(is_prose, strings_in(value)))


def _is_long_text(value: Any) -> bool:
    texts = [text for text in strings_in(value) if isinstance(text, str) and is_prose(text)]
    joined = "".join(texts)
    if len(joined) <= BODY_LIKE_CHARACTERS:
        return False
    # Some scripts have no spaces.
    return joined.count(" ") >= _BODY_LIKE_SPACES or not joined.isascii()
