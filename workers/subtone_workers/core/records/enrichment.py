"""Adds our field to the bytes of a user's JSON object.

The object is never parsed and written again, so its numbers, escapes, spaces and repeated keys stay as they were.
"""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from subtone_schemas.errors import BadRecordError

_ANY_BYTES = "surrogateescape"
"""Lets bytes that are not UTF-8 through a string unchanged."""
_PUNCTUATION = re.compile(r"[ \t\n\r,:]*")
# As lenient as the reading of events. Numbers stay text, since only their ends matter.
_read_value = json.JSONDecoder(strict=False, parse_int=str, parse_float=str).raw_decode


class _Member(NamedTuple):
    """A name with its value, and where they stand in the object's text."""

    name: str
    start: int
    value_start: int
    end: int


class Enricher:
    def __init__(self, field: str) -> None:
        self._field = field
        self._name = msgspec.json.encode(field) + b":"
        only_field = ("value", msgspec.Raw, msgspec.field(default=msgspec.Raw(), name=field))
        probe_type: Any = msgspec.defstruct("Probe", [only_field], gc=False)
        self._probe = msgspec.json.Decoder(probe_type).decode

    def add(self, event: bytes, results: bytes) -> bytes:
        """Return the event, which has at least one field, with the results under ours. Both are JSON objects.

        If the event has our field, a null is replaced, an object keeps all but the tasks of these results, and any
        other value raises `BadRecordError`.
        """
        try:
            if not self._probe(event).value:
                return b"%b,%b%b}" % (event.rstrip()[:-1], self._name, results)
        except (ValueError, RecursionError):
            # The event is not strict JSON, such as one with NaN.
            pass
        try:
            return self._add_slowly(event.removeprefix(codecs.BOM_UTF8), results)
        except RecursionError:
            raise BadRecordError("too_deep", "the JSON is nested too deeply") from None

    def _add_slowly(self, event: bytes, results: bytes) -> bytes:
        text = event.decode(errors=_ANY_BYTES)
        ours = [member for member in _members(text) if member.name == self._field]
        if not ours:
            return b"%b,%b%b}" % (event.rstrip()[:-1], self._name, results)
        # Of a repeated name, some parsers take the first and some the last.
        for member in reversed(ours):
            merged = self._merge(text[member.value_start : member.end], results.decode())
            text = text[: member.value_start] + merged + text[member.end :]
        return text.encode(errors=_ANY_BYTES)

    def _merge(self, earlier: str, results: str) -> str:
        if earlier == "null":
            return results
        if not earlier.startswith("{"):
            detail = f"the event has a value of its own in `{self._field}`; choose another name for `enrich`"
            raise BadRecordError("field_taken", detail)
        new_members = list(_members(results))
        tasks = {member.name for member in new_members}
        parts = [earlier[member.start : member.end] for member in _members(earlier) if member.name not in tasks]
        parts += [results[member.start : member.end] for member in new_members]
        return "{" + ",".join(parts) + "}"


def _members(text: str) -> Iterator[_Member]:
    """Go through an object that is known to be well formed."""
    start = _skip_punctuation(text, text.index("{") + 1)
    while text[start] != "}":
        name, name_end = _read_value(text, start)
        value_start = _skip_punctuation(text, name_end)
        _, end = _read_value(text, value_start)
        yield _Member(name, start, value_start, end)
        start = _skip_punctuation(text, end)


def _skip_punctuation(text: str, start: int) -> int:
    match = _PUNCTUATION.match(text, start)
    assert match is not None
    return match.end()
