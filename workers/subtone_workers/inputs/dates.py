"""Reads the dates that feeds send."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

# Eight digits are an ISO date, and fewer are no plausible epoch time.
_EPOCH = re.compile(r"\d{9,19}(\.\d+)?")
# As seconds this would be past the year 5000, so it must be a finer unit.
_LARGEST_SECONDS = 1e11
_TYPED_FORMS = ("%Y %m %d", "%Y %m %d %H:%M:%S", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")


def format_time(moment: datetime, precision: str = "seconds") -> str:
    """Return the time in UTC as ISO 8601. A time without a zone is taken as UTC."""
    in_utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return in_utc.isoformat(timespec=precision) + "Z"


def now() -> str:
    return format_time(datetime.now(UTC), "milliseconds")


def format_seconds(seconds: int) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))


def read_seconds(value: object) -> int | None:
    text = read_date(value)
    return int(datetime.fromisoformat(text).timestamp()) if text else None


def read_date(value: object) -> str | None:
    """Return a date in our one form. One that is unreadable or unclear, such as 01/02/2024, is None."""
    return _read_text(str(value).strip()[:64]) if isinstance(value, str | int | float | date) else None


@lru_cache(maxsize=4096)
def _read_text(text: str) -> str | None:
    for parse in (_parse_epoch, datetime.fromisoformat, parsedate_to_datetime, _parse_typed):
        try:
            return format_time(parse(text))
        except (ValueError, OverflowError):
            continue
    return None


def _parse_epoch(text: str) -> datetime:
    if not _EPOCH.fullmatch(text):
        raise ValueError("not an epoch time")
    seconds = float(text)
    while seconds > _LARGEST_SECONDS:
        seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC)


def _parse_typed(text: str) -> datetime:
    """Read a date that starts with its year or names its month."""
    for form in _TYPED_FORMS:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/., ]+", " ", text), form)
    raise ValueError("not a typed date")
