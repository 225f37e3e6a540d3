"""Parses a record's bytes as JSON, and words the errors of bytes that cannot be read."""

import codecs
import json
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.shortcut import MAX_RECORD_BYTES

NOT_UTF8 = "not_utf8"
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def parse_json(raw: bytes) -> Any:
    """Parse JSON as producers really write it: perhaps with a BOM, NaN, half an emoji or a raw tab in a string."""
    try:
        try:
            return msgspec.json.decode(raw)
        except ValueError:
            return json.loads(raw.decode("utf-8-sig", "replace"), strict=False)
    except RecursionError:
        raise BadRecordError("too_deep", "the JSON is nested too deeply") from None
    except ValueError as error:
        if raw.startswith(UTF16_MARKS):
            raise not_utf8() from None
        detail = "the record is not valid JSON"
        if isinstance(error, json.JSONDecodeError):
            detail += f": {error.msg} at character {error.pos + 1}"
        raise BadRecordError("not_json", detail) from None


def too_large() -> BadRecordError:
    return BadRecordError("too_large", f"the record is over the limit of {MAX_RECORD_BYTES // 2**20} MiB")


def not_utf8() -> BadRecordError:
    return BadRecordError(NOT_UTF8, "the text is not UTF-8; save or send it as UTF-8")


def is_utf8(raw: bytes) -> bool:
    try:
        raw.decode()
    except UnicodeDecodeError:
        return False
    return True
