"""Reads the escapes of PostgreSQL's COPY text format, which MySQL's exports share."""

import re
from collections.abc import Iterable

from subtone_workers.core.decoding.nulls import COPY_NULL

_ESCAPE = re.compile(r"\\([\\bfnrtv])")
_MEANINGS = {"\\": "\\", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def is_copy_text(lines: Iterable[str]) -> bool:
    """Only the format's null tells its escapes from the backslashes of a path or of code."""
    return any(COPY_NULL in line and COPY_NULL in line.rstrip("\r\n").split("\t") for line in lines)


def unescaped(cell: str) -> str:
    return _ESCAPE.sub(lambda escape: _MEANINGS[escape[1]], cell) if "\\" in cell else cell
