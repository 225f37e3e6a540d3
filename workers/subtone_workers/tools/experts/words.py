"""Splits articles and queries into the words that the topic model counts."""

import re
from functools import lru_cache

from subtone_workers.core.text.tokens import BODY_MARK, TITLE_MARK, spell_out

_PLURAL_ENDING = re.compile(r"(?<=..)ies$|(?:(?<=x)|(?<=ss|sh|ch))es$|(?<=..[^suia])(?<!^new)s$")


def words_of(text: str) -> list[str]:
    """Return the lower-case words, with plain plurals made singular. Numbers and single characters are left out."""
    spelled = spell_out([(None, text)])
    words = spelled.replace(TITLE_MARK, b"").replace(BODY_MARK, b"").decode().split()
    return [_singular(word) for word in words if len(word) > 1 and not word.isdigit()]


@lru_cache(maxsize=2**16)
def _singular(word: str) -> str:
    return _PLURAL_ENDING.sub(_singular_ending, word)


def _singular_ending(plural: re.Match[str]) -> str:
    if plural[0] == "ies":
        return "y"
    return ""
