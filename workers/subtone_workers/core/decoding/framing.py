"""What a schema registry's serializers write, and how its content is written as JSON."""

import math
from collections.abc import Callable
from typing import Any

import msgspec

ID_MARK = b"\0"
"""Starts a frame whose next 4 bytes are the schema's id."""
GUID_MARK = b"\1"
"""Starts a frame whose next 16 bytes are the schema's GUID. Serializers put such a frame in a header."""

Unframe = Callable[[bytes], Any]
"""Reads a frame and what follows it. Returns JSON as bytes, and Avro or Protobuf as the values that it holds."""

_encode = msgspec.json.Encoder(decimal_format="number").encode


class Framed(bytes):
    """A frame, wherever it was sent, and then the payload."""

    subject: str | None = None
    """Tells the registry in which context to look, since each context numbers its schemas from one."""


def is_framed(data: bytes) -> bool:
    return isinstance(data, Framed) or data.startswith(ID_MARK)


def as_json(content: Any) -> bytes:
    """Write what `Unframe` returned as JSON. Numbers keep every digit, bytes become base64, and times RFC 3339."""
    if isinstance(content, bytes):
        return content
    encoded = _encode(content)
    # The encoder writes a number that JSON lacks as null.
    if b"null" in encoded:
        return _encode(_with_names_for_special_numbers(content))
    return encoded


def _with_names_for_special_numbers(value: Any) -> Any:
    """Spell them as Protobuf's own JSON does."""
    if isinstance(value, dict):
        return {key: _with_names_for_special_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_names_for_special_numbers(item) for item in value]
    if not isinstance(value, float) or math.isfinite(value):
        return value
    if math.isnan(value):
        return "NaN"
    return "Infinity" if value > 0 else "-Infinity"
