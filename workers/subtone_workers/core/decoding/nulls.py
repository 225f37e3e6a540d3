"""Knows what databases and spreadsheets write in place of a missing value."""

from collections.abc import Mapping
from typing import Any

COPY_NULL = "\\N"
# "None", "NA" and the like are left out, since they may as well be names.
NULL_MARKERS = frozenset(("NULL", COPY_NULL, "#N/A", "#NULL!"))
_LONGEST_MARKER = max(map(len, NULL_MARKERS))
_BLANK_WORDS = frozenset(("", "null", "none", "nan", "nat", "na", "n/a", "<na>", "\\n", "[]"))


def is_null_marker(value: Any) -> bool:
    # The length comes first, so that a long text is not hashed.
    return isinstance(value, str) and len(value) <= _LONGEST_MARKER and value in NULL_MARKERS


def is_blank(value: Any) -> bool:
    """Tell a value that says nothing from one that could not be read."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return all(isinstance(item, bool) or is_blank(item) for item in value)
    if isinstance(value, bytes):
        return value == b""
    return str(value).strip().lower() in _BLANK_WORDS
