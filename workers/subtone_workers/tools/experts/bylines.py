"""Finds the people in a scraped byline."""

import re
from collections.abc import Sequence

from subtone_workers.core.text.names import fold_name, tidy_name

_MOST_AUTHORS = 3
_LONGEST_ENTRY = 300
_FEWEST_NAME_WORDS = 2
_MOST_NAME_WORDS = 5

_SEPARATOR = re.compile(r"\s*(?:[;|/]|,(?!\s*(?:Jr|Sr)\b)|\s(?:and|&)\s)\s*", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"^(?:(?:analysis|opinion|story|written|reported|by|dr\.?|sen\.?|rep\.?|prof\.?):?\s+)+", re.IGNORECASE
)
_ASIDE = re.compile(r" ?\([^()]*\)| [-\u2013\u2014] .*")
_EMAIL_THEN_NAME = re.compile(r"^\S+@\S+ \((.*)\)$")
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
    """Return the distinct people that a byline names. `outlet` is the outlet's folded name.

    Scrapers add a sidebar's names after the author's, so a long byline gives only its first, unless it is `trusted`.
    """
    candidates = []
    for entry in byline:
        candidates += _split_entry(entry)

    people_by_key = {}
    for position, name in enumerate(candidates):
        if not _is_personal_name(name):
            continue
        # A columnist is sometimes given as the outlet, so only a further name that repeats it is the paper's.
        if position > 0 and fold_name(name) == outlet:
            continue
        people_by_key[author_key(name)] = name

    people = list(people_by_key.values())
    if len(people) > _MOST_AUTHORS and not trusted:
        return people[:1]
    return people


def author_key(name: str) -> str:
    """Return what the spellings of a name have in common, whatever their case and punctuation."""
    return re.sub(r"[\W_]+", "", fold_name(name))


def _split_entry(entry: str) -> list[str]:
    """Split one entry of a byline into what may be names, without asides and lead-ins."""
    entry = tidy_name(entry[:_LONGEST_ENTRY])
    entry = _EMAIL_THEN_NAME.sub(r"\1", entry)
    entry = _ASIDE.sub("", entry)
    entry = _LAST_NAME_FIRST.sub(r"\2 \1", entry)
    return [_LEAD_IN.sub("", part.strip("\"'")) for part in _SEPARATOR.split(entry)]


def _is_personal_name(name: str) -> bool:
    words = name.split()
    if not _FEWEST_NAME_WORDS <= len(words) <= _MOST_NAME_WORDS:
        return False
    if not _NOT_IN_NAMES.isdisjoint(re.findall(r"\w+", name.lower())):
        return False
    return all(_NAME_PART.fullmatch(word.rstrip(",")) for word in words)
