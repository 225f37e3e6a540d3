"""Finds the people in a scraped byline."""

import re
from collections.abc import Sequence

from subtone_workers.core.text.names import fold_name, tidy_name

_LONGEST_BYLINE = 3
_SEPARATOR = re.compile(r"\s*(?:[;|/]|,(?!\s*(?:Jr|Sr)\b)|\s(?:and|&)\s)\s*", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"^(?:(?:analysis|opinion|story|written|reported|by|dr\.?|sen\.?|rep\.?|prof\.?):?\s+)+", re.IGNORECASE
)
_ASIDE = re.compile(r" ?\([^()]*\)| [-\u2013\u2014] .*")
_IN_A_FEED = re.compile(r"^\S+@\S+ \((.*)\)$")
_LAST_NAME_FIRST = re.compile(r"^([^\s,]+), ([^\s,]+)$")
_NAME_PART = re.compile(r"[^\W\d_](?:[^\W\d_]|['\u2019-]|\.(?![^\W\d_]{2}))*")
_NOT_IN_NAMES = frozenset(
    """staff editor editors editorial board reporter writer correspondent columnist contributor contributing producer
    analyst senior former director news times post journal tribune associated cnn business size wire wires reuters
    agencies agency team desk media images getty photo video updated published posted follow share comment
    comments count tags covering based politics political national opinion admin author unknown anonymous today
    yesterday am pm on of in for at the since read more""".split()
)


def people_in(byline: Sequence[str], outlet: str, *, trusted: bool) -> list[str]:
    """Scrapers add a sidebar's names after the author's, so a long byline gives only its first, unless `trusted`."""
    entries = (_ASIDE.sub("", _IN_A_FEED.sub(r"\1", tidy_name(entry[:300]))) for entry in byline)
    parts = (part for entry in entries for part in _SEPARATOR.split(_LAST_NAME_FIRST.sub(r"\2 \1", entry)))
    names = [_LEAD_IN.sub("", part.strip("\"'")) for part in parts]
    # A columnist is sometimes given as the outlet, so only a further name that repeats it is the paper's.
    people = [name for place, name in enumerate(names) if _is_name(name) and not (place and fold_name(name) == outlet)]
    distinct = list({author_key(name): name for name in people}.values())
    return distinct if trusted or len(distinct) <= _LONGEST_BYLINE else distinct[:1]


def _is_name(name: str) -> bool:
    words, plain = name.split(), _NOT_IN_NAMES.isdisjoint(re.findall(r"\w+", name.lower()))
    return 2 <= len(words) <= 5 and plain and all(_NAME_PART.fullmatch(word.rstrip(",")) for word in words)


def author_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", fold_name(name))
