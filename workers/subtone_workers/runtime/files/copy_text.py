"""Reads the escapes of PostgreSQL's COPY text format, which MySQL's exports share."""

import re
from collections.abc import Iterable

from subtone_workers.core.decoding.nulls import COPY_NULL

_ESCAPE = re.compile(r"\\([\\bfnrtv])")
_MEANINGS = {"\\": "\\", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def is_copy_text(lines: Iterable[str]) -> bool:
    """Look for the format's null, which alone tells its escapes from the backslashes of a path or of code."""
    for line in lines:
        if COPY_NULL not in line:
            continue
        cells = line.rstrip("\r\n").split("\t")
        if COPY_NULL in cells:
            return True
    return False


def unescape(cell: str) -> str:
    if "\\" not in cell:
        return cell
    return _ESCAPE.sub(lambda escape: _MEANINGS[escape[1]], cell)
