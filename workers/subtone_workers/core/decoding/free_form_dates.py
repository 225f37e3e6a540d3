"""Reads a date as people and programs type it, whole or not at all.

dateutil reads only the day, which can be cached. Given the whole text, it would take GMT+7 for UTC-7, take zone names
from the machine, fill gaps from today's date, and be slow on unique timestamps.
"""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

# Names with two common meanings, such as CST, IST and AST, are left out.
_ZONE_NAMES_BY_HOURS = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "MDT", -5: "EST CDT", -4: "EDT", -3: "ADT BRT ART",
    -2.5: "NDT", 0: "Z UT UTC GMT WET", 1: "CET MEZ BST WEST WAT", 2: "CEST MESZ EET SAST CAT", 3: "EEST MSK EAT IDT",
    5: "PKT", 7: "ICT WIB", 8: "HKT SGT AWST PHT", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT",
    12: "NZST", 13: "NZDT",
}  # fmt: skip
_PLACES = {"ET": "America/New_York", "CT": "America/Chicago", "MT": "America/Denver", "PT": "America/Los_Angeles"}
_CST_IN_MAIL = "-0600"
_LARGEST_OFFSET = timedelta(hours=14)

# A time of day with its zone, anywhere in a text.
_CLOCK = re.compile(
    r"""
    (?<![\d+-]) (?P<hour>\d\d?)                                 # not the end of a number, nor an offset
    (?:
        :(?P<minute>\d\d) (?::(?P<second>\d\d)(?:[.,]\d+)?)?    # 14:30, 14:30:05, 14:30:05.123
      | (?:\.(?P<dotted>\d\d))? (?=\s?[ap]\.?m\b)               # 2 or 2.30, but only before am or pm
    ) (?!\d)
    (?: \s?(?P<half>[ap])\.?m(?![a-z])\.? )?                    # pm, P.M.
    (?:
        \s? (?:(?:GMT|UTC?)\s?)?                                # a zone by its offset, perhaps after GMT or UTC:
        (?P<offset>[+-]\d\d?(?::?\d\d)?) (?![\d.:])             # +7, -0500, +05:30
        (?:\s?(?:                                               # and a name after it, which is ignored:
            \([^()]*\) | \[[^][]*\] | (?-i:[A-Z]{3,5}\b)        # (Central European Time), [Europe/Paris], CET
        ))?
      | \s? [(\[]?                                              # or a zone by its name, perhaps in brackets:
        (?P<name>
            [a-z]+/[\w/+-]+                                     # Europe/Paris
          | (?:(?-i:[A-Z]{1,5})|utc|gmt|z) (?![\w+-])           # EST; only utc, gmt and z may be in lower case
        ) [)\]]?
    )?
    """,
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# The day of a date in a mail header, such as "Tue, 5 Mar 24" or "05-Mar-2024".
_MAIL_DATE = re.compile(r"(?:[A-Za-z]+,? )?\d\d?[ -][A-Za-z]{3}[ -](?P<year>\d\d|\d{4}) ?")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_DAY_IN_UTC = re.compile(r" ?(?:UTC|GMT|Z)$")
_SEPARATORS = str.maketrans(dict.fromkeys("-/.,:|@\u00b7\u2013\u5e74\u6708\u65e5", " "))
_FIRST_SHORT_YEAR = 1969
_FIRST_YEAR = 1000
_YEAR_DIGITS = 4
_COMPACT_DAY_DIGITS = len("YYYYMMDD")
_PARTS_OF_A_DAY = 3
_MINUS_SIGN = "\u2212"
# What a text leaves out is taken from a default, so two defaults show whether it is whole.
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))


def parse_typed(text: str) -> datetime:
    """Return the moment that a text means, in UTC if it names no zone. Raise ValueError unless there is only one."""
    text = " ".join(text.replace(_MINUS_SIGN, "-").split())
    clock = _CLOCK.search(text)
    if clock is None:
        day = _parse_day(_DAY_IN_UTC.sub("", text))
        return datetime.combine(day, time())

    day_text = text[: clock.start()] + text[clock.end() :]
    offset = clock["offset"]
    mail_date = _MAIL_DATE.fullmatch(day_text)
    if mail_date:
        # RFC 2822 settles what a short year means, and that CST, which is ambiguous elsewhere, is the American one.
        day_text = day_text[: mail_date.start("year")] + _full_year(mail_date["year"])
        if clock["name"] == "CST":
            offset = _CST_IN_MAIL
    return datetime.combine(_parse_day(day_text), _parse_time(clock), _parse_zone(offset, clock["name"]))


def _full_year(year: str) -> str:
    if len(year) == _YEAR_DIGITS:
        return year
    years_since_first = (int(year) - _FIRST_SHORT_YEAR) % 100
    return str(_FIRST_SHORT_YEAR + years_since_first)


def _parse_time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        is_afternoon = clock["half"].lower() == "p"
        if hour > 12 and not is_afternoon:
            raise ValueError("no such hour in the morning")
        hour %= 12
        if is_afternoon:
            hour += 12
    minute = int(clock["minute"] or clock["dotted"] or 0)
    second = int(clock["second"] or 0)
    return time(hour, minute, second)


@lru_cache(maxsize=256)
def _parse_zone(offset: str | None, name: str | None) -> tzinfo:
    if offset:
        return _parse_offset(offset)
    if not name:
        return UTC
    for hours, names in _ZONE_NAMES_BY_HOURS.items():
        if name.upper() in names.split():
            return timezone(timedelta(hours=hours))

    place = _PLACES.get(name, name)
    if "/" not in place:
        raise ValueError("an unknown or ambiguous zone")
    try:
        return ZoneInfo(place)
    except (KeyError, OSError):
        raise ValueError("an unknown place") from None


def _parse_offset(offset: str) -> tzinfo:
    """Read an offset such as +7, -05 or +05:30."""
    digits = offset[1:].replace(":", "")
    if len(digits) <= 2:
        digits += "00"
    hours = int(digits[:-2])
    minutes = int(digits[-2:])
    distance = timedelta(hours=hours, minutes=minutes)
    if minutes >= 60 or distance > _LARGEST_OFFSET:
        raise ValueError("no such offset")
    if offset.startswith("-"):
        return timezone(-distance)
    return timezone(distance)


def _parse_day(text: str) -> date:
    day = _unambiguous_day(text)
    if day is None:
        raise ValueError("not one whole day")
    return day


@lru_cache(maxsize=2**14)
def _unambiguous_day(text: str) -> date | None:
    """Return the one day that a text can mean. It does not raise, so that a failure is cached too."""
    from dateutil.parser import parse

    text = text.translate(_SEPARATORS).strip()
    digit_counts = [len(number) for number in _NUMBER.findall(text)]
    has_month_name = _MONTH_NAME.search(text) is not None
    if not _has_year_month_and_day(digit_counts, has_month_name):
        return None

    may_start_with_day = not has_month_name and digit_counts[-1] == _YEAR_DIGITS
    try:
        first_reading = parse(text, default=_DEFAULTS[0], ignoretz=True)
        second_reading = parse(text, default=_DEFAULTS[1], ignoretz=True, dayfirst=may_start_with_day)
    except (ValueError, OverflowError):
        return None

    day = first_reading.date()
    if day != second_reading.date():
        return None
    # The defaults differ in their hour, so equal hours came from the text.
    has_hour = first_reading.hour == second_reading.hour
    has_time = has_hour or first_reading.minute != 0 or first_reading.second != 0
    is_year_written = day.year >= _FIRST_YEAR and str(day.year) in text
    if has_time or not is_year_written:
        return None
    return day


def _has_year_month_and_day(digit_counts: list[int], has_month_name: bool) -> bool:
    if digit_counts == [_COMPACT_DAY_DIGITS]:
        return True
    has_one_year = digit_counts.count(_YEAR_DIGITS) == 1 and max(digit_counts) == _YEAR_DIGITS
    return has_one_year and len(digit_counts) + has_month_name == _PARTS_OF_A_DAY
