"""Finds the people in a scraped byline."""

import re
from collections.abc import Sequence

from subtone_workers.text.names import fold_name, tidy_name

_LONGEST_BYLINE = 3
_SEPARATOR = re.compile(r"\s*(?:;|\||,(?!\s*(?:Jr|Sr)\b)|\s(?:and|&)\s)\s*", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"^(?:(?:analysis|opinion|story|written|reported|by|dr\.?|sen\.?|rep\.?|prof\.?):?\s+)+", re.IGNORECASE
)
_NAME_PART = re.compile(r"[^\W\d_](?:[^\W\d_]|['\u2019-]|\.(?![^\W\d_]{2}))*")
_NOT_IN_NAMES = frozenset(
    """staff editor editors editorial board reporter writer correspondent columnist contributor contributing producer
    analyst senior former director press news wire wires reuters agencies agency team desk media images getty photo
    video updated published posted follow share comment comments count tags covering based politics political national
    opinion guest admin author unknown anonymous today yesterday am pm on of in for at the since read more""".split()
)


def people_in(byline: Sequence[str], *, trusted: bool) -> list[str]:
    """Scrapers add a sidebar's names after the author's, so a long byline gives only its first, unless `trusted`."""
    entries = [part for entry in byline for part in _SEPARATOR.split(tidy_name(entry[:300])) if part]
    names = (
        _LEAD_IN.sub("", each.strip("\"'"))
        for each in entries[: None if trusted or len(entries) <= _LONGEST_BYLINE else 1]
    )
    return list({author_key(name): name for name in names if _is_name(name.split())}.values())


def _is_name(words: list[str]) -> bool:
    plain = _NOT_IN_NAMES.isdisjoint(word.lower().rstrip(".") for word in words)
    return 2 <= len(words) <= 5 and plain and all(_NAME_PART.fullmatch(word.rstrip(",")) for word in words)


def author_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", fold_name(name))
