"""Adds our field to the bytes of a user's JSON object.

The object is never parsed and written again, so its numbers, escapes, spaces and repeated keys stay as they were.
"""

import codecs
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.parsing import parse_json

_TOKEN = re.compile(
    rb"""
    (?P<string> " (?: [^"\\]++ | \\. )*+ " ) (?P<colon> \s*:\s* )?
    | (?P<opening> [{\[] )
    | (?P<closing> [}\]] )
    | (?P<comma> , )
    """,
    re.VERBOSE | re.DOTALL,
)


class _Member(NamedTuple):
    """A name with its value, and where they stand in the object's bytes."""

    name: str
    start: int
    value_start: int
    end: int


class Enricher:
    def __init__(self, field: str) -> None:
        self._field = field
        self._quoted_field = msgspec.json.encode(field)
        only_field = ("value", msgspec.Raw, msgspec.field(default=msgspec.Raw(), name=field))
        probe_type: Any = msgspec.defstruct("Probe", [only_field], gc=False)
        self._probe = msgspec.json.Decoder(probe_type).decode

    def add(self, event: bytes, results: bytes) -> bytes:
        """Return the event, which has at least one field, with the results under ours. Both are JSON objects.

        If the event has our field, a null is replaced, an object keeps all but the tasks of these results, and any
        other value raises `BadRecordError`.
        """
        try:
            may_have_field = self._probe(event).value
        except (ValueError, RecursionError):
            # The event is not strict JSON, such as one with NaN.
            may_have_field = True
            event = event.removeprefix(codecs.BOM_UTF8)

        if may_have_field:
            ours = [member for member in _members(event) if member.name == self._field]
            if ours:
                return self._merge_into(event, ours, results)
        return b"%b,%b:%b}" % (event.rstrip()[:-1], self._quoted_field, results)

    def _merge_into(self, event: bytes, ours: list[_Member], results: bytes) -> bytes:
        """Of a repeated name, some parsers take the first and some the last, so each gets the results."""
        pieces = []
        copied_until = 0
        for member in ours:
            pieces.append(event[copied_until : member.value_start])
            pieces.append(self._merge(event[member.value_start : member.end], results))
            copied_until = member.end
        return b"".join([*pieces, event[copied_until:]])

    def _merge(self, earlier: bytes, results: bytes) -> bytes:
        if earlier == b"null":
            return results
        if not earlier.startswith(b"{"):
            detail = f"the event has a value of its own in `{self._field}`; choose another name for `enrich`"
            raise BadRecordError("field_taken", detail)
        new_members = list(_members(results))
        tasks = {member.name for member in new_members}
        parts = [earlier[member.start : member.end] for member in _members(earlier) if member.name not in tasks]
        parts += [results[member.start : member.end] for member in new_members]
        return b"{%b}" % b",".join(parts)


def _members(content: bytes) -> Iterator[_Member]:
    """Go through an object that is known to be well formed. No library tells where a member stands."""
    depth = 0
    name = None
    for token in _TOKEN.finditer(content):
        token_type = token.lastgroup
        if depth == 1 and token_type == "colon":
            name = token
        elif depth == 1 and name and token_type in ("comma", "closing"):
            value = content[name.end() : token.start()].rstrip()
            yield _Member(parse_json(name["string"]), name.start(), name.end(), name.end() + len(value))

        if token_type == "opening":
            depth += 1
        elif token_type == "closing":
            depth -= 1
