"""Reads a date as people and programs type it, whole or not at all.

dateutil reads only the day, which can be cached. Given the whole text, it would take GMT+7 for UTC-7, take zone names
from the machine, fill gaps from today's date, and be slow on unique timestamps.
"""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

# Names with two common meanings, such as CST, IST and AST, are left out.
_NAMES_BY_HOURS = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "MDT", -5: "EST CDT", -4: "EDT", -3: "ADT BRT ART",
    -2.5: "NDT", 0: "Z UT UTC GMT WET", 1: "CET MEZ BST WEST WAT", 2: "CEST MESZ EET SAST CAT", 3: "EEST MSK EAT IDT",
    5: "PKT", 7: "ICT WIB", 8: "HKT SGT AWST PHT", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT",
    12: "NZST", 13: "NZDT",
}  # fmt: skip
_HOURS = {name: hours for hours, names in _NAMES_BY_HOURS.items() for name in names.split()}
_PLACES = {"ET": "America/New_York", "CT": "America/Chicago", "MT": "America/Denver", "PT": "America/Los_Angeles"}
_LARGEST_OFFSET = timedelta(hours=14)

_CLOCK = re.compile(
    r"""(?<![\d+-])(?P<hour>\d\d?)
    (?: :(?P<minute>\d\d) (?::(?P<second>\d\d)(?:[.,]\d+)?)? | (?:\.(?P<dotted>\d\d))?(?=\s?[ap]\.?m\b) )(?!\d)
    (?: \s?(?P<half>[ap])\.?m(?![a-z])\.? )?
    (?: \s?(?:(?:GMT|UTC?)\s?)?(?P<offset>[+-]\d\d?(?::?\d\d)?)(?![\d.:])
        (?:\s?(?:\([^()]*\)|\[[^][]*\]|(?-i:[A-Z]{3,5}\b)))?
      | \s?[(\[]?(?P<name>[a-z]+/[\w/+-]+|(?:(?-i:[A-Z]{1,5})|utc|gmt|z)(?![\w+-]))[)\]]? )?""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_MAIL_DATE = re.compile(r"(?:[A-Za-z]+,? )?\d\d?[ -][A-Za-z]{3}[ -](?P<year>\d\d|\d{4}) ?")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_DAY_IN_UTC = re.compile(r" ?(?:UTC|GMT|Z)$")
_SEPARATORS = str.maketrans(dict.fromkeys("-/.,:|@\u00b7\u2013\u5e74\u6708\u65e5", " "))
_FIRST_SHORT_YEAR = 1969
# What a text leaves out is taken from a default, so two defaults show whether it is whole.
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))


def parse_typed(text: str) -> datetime:
    """Raise ValueError unless the text can mean only one moment. One with no zone is in UTC."""
    text = " ".join(text.replace("\u2212", "-").split())
    clock = _CLOCK.search(text)
    if clock is None:
        return datetime.combine(_day(_DAY_IN_UTC.sub("", text)), time())
    day = text[: clock.start()] + text[clock.end() :]
    name = clock["name"]
    if mail_date := _MAIL_DATE.fullmatch(day):
        # RFC 2822 settles what a short year and CST mean.
        day = day[: mail_date.start("year")] + _long_year(mail_date["year"])
        if name == "CST":
            name = "MDT"
    return datetime.combine(_day(day), _time_of(clock), _zone(clock["offset"], name))


def _long_year(year: str) -> str:
    if len(year) == 4:
        return year
    return str(_FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100)


def _time_of(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if half := clock["half"]:
        is_afternoon = half in "pP"
        if hour > 12 and not is_afternoon:
            raise ValueError("no such hour in the morning")
        hour = hour % 12 + 12 * is_afternoon
    return time(hour, int(clock["minute"] or clock["dotted"] or 0), int(clock["second"] or 0))


@lru_cache(maxsize=256)
def _zone(offset: str | None, name: str | None) -> tzinfo:
    if offset:
        return _fixed_zone(offset)
    if not name:
        return UTC
    if name.upper() in _HOURS:
        return timezone(timedelta(hours=_HOURS[name.upper()]))
    place = _PLACES.get(name, name)
    if "/" not in place:
        raise ValueError("an unknown or ambiguous zone")
    try:
        return ZoneInfo(place)
    except (KeyError, OSError):
        raise ValueError("an unknown place") from None


def _fixed_zone(offset: str) -> tzinfo:
    digits = offset[1:].replace(":", "")
    if len(digits) <= 2:
        digits += "00"
    minutes = int(digits[-2:])
    size = timedelta(hours=int(digits[:-2]), minutes=minutes)
    if minutes >= 60 or size > _LARGEST_OFFSET:
        raise ValueError("no such offset")
    return timezone(-size if offset.startswith("-") else size)


def _day(text: str) -> date:
    day = _only_day(text)
    if day is None:
        raise ValueError("not one whole day")
    return day


@lru_cache(maxsize=2**14)
def _only_day(text: str) -> date | None:
    from dateutil.parser import parse

    text = text.translate(_SEPARATORS).strip()
    numbers = _NUMBER.findall(text)
    sizes = [len(number) for number in numbers]
    names_month = _MONTH_NAME.search(text) is not None
    is_compact = sizes == [8]
    if not is_compact and (sizes.count(4) != 1 or max(sizes) > 4 or len(sizes) + names_month != 3):
        return None
    is_order_open = not names_month and sizes[-1] == 4
    try:
        first = parse(text, default=_DEFAULTS[0], ignoretz=True)
        second = parse(text, default=_DEFAULTS[1], ignoretz=True, dayfirst=is_order_open)
    except (ValueError, OverflowError):
        return None
    has_time = first.hour == second.hour or first.minute or first.second
    has_its_year = f"{first.year:04}" in text and first.year >= 1000
    return first.date() if first.date() == second.date() and has_its_year and not has_time else None
