"""Knows what databases and spreadsheets write in place of a missing value."""

from typing import Any

COPY_NULL = "\\N"
# "None", "NA" and the like are left out, since they may as well be names.
NULL_MARKERS = frozenset(("NULL", COPY_NULL, "#N/A", "#NULL!"))
_LONGEST_MARKER = max(map(len, NULL_MARKERS))


def is_null_marker(value: Any) -> bool:
    # The length comes first, so that a long text is not hashed.
    return isinstance(value, str) and len(value) <= _LONGEST_MARKER and value in NULL_MARKERS
