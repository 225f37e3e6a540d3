"""Reads the dates that feeds send."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import lru_cache
from numbers import Number

from subtone_workers.core.decoding.free_form_dates import parse_typed

_LONGEST_DATE = 100
# `fromisoformat` takes more than this, and reads the zone of 2024-03-01+02:00 as a time of day.
_ISO = re.compile(
    r"\d{4}-?(?:\d\d-?\d\d|W\d\d-?\d)(?:[Tt _]\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
)
_COMPACT = re.compile(r"((?:19|20)\d{6})(?:(\d{4}|\d{6}|\d{9}) ?(Z|[+-]\d{4})?)?(?:\.0)?")
# Eight digits are an ISO date, and fewer are no plausible epoch time.
_EPOCH = re.compile(r"\d{9,19}(\.\d+)?")
# As seconds this would be past the year 5000, so it must be a finer unit.
_LARGEST_SECONDS = 1e11
_LAST_EPOCH_YEAR = 2199
# As MongoDB, Avro, Firestore and others wrap a time.
_WRAPPER_KEYS = ("$date", "$numberLong", "string", "long", "seconds", "_seconds", "iso")


def format_time(moment: datetime, precision: str = "seconds") -> str:
    """Return the time in UTC as ISO 8601. A time without a zone is taken as UTC."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec=precision) + "Z"


def now() -> str:
    return format_time(datetime.now(UTC), "milliseconds")


def format_seconds(seconds: int) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))


def read_seconds(value: object) -> int | None:
    """Return a date as seconds since the epoch."""
    text = read_date(value)
    if not text:
        return None
    return int(datetime.fromisoformat(text).timestamp())


def read_date(value: object) -> str | None:
    """Return a date in our one form. One that is unreadable or unclear, such as 01/02/2024, is None."""
    if type(value) is not str:
        value = _as_text(value)
    if len(value) > _LONGEST_DATE:
        return None
    return _read_text(value)


def _as_text(value: object) -> str:
    if type(value) is int:
        return str(value)
    if isinstance(value, Mapping):
        for key in _WRAPPER_KEYS:
            if key in value:
                return _as_text(value[key])
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and value > _LARGEST_SECONDS:
        # `str` could write it with an exponent.
        return f"{value:.0f}"
    is_numpy_time = type(value).__name__ == "datetime64"
    if isinstance(value, str | Number | date) or is_numpy_time:
        return str(value)
    return ""


@lru_cache(maxsize=4096)
def _read_text(text: str) -> str | None:
    if not text:
        return None
    try:
        return format_time(_parse(text.strip()))
    except (ValueError, OverflowError):
        return None


def _parse(text: str) -> datetime:
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    compact = _COMPACT.fullmatch(text)
    if compact:
        return _parse_compact(compact)
    if _EPOCH.fullmatch(text):
        return _parse_epoch(text)
    return parse_typed(text)


def _parse_compact(compact: re.Match[str]) -> datetime:
    """Read a date that is all digits, such as 20240301220000. Milliseconds are left out."""
    day, clock, zone = compact.groups("")
    clock_to_seconds = clock[: len("HHMMSS")] or "00"
    return datetime.fromisoformat(f"{day}T{clock_to_seconds}{zone}")


def _parse_epoch(text: str) -> datetime:
    seconds = float(text)
    while seconds > _LARGEST_SECONDS:
        seconds /= 1000
    moment = datetime.fromtimestamp(seconds, UTC)
    if moment.year > _LAST_EPOCH_YEAR:
        raise ValueError("no plausible epoch time")
    return moment
