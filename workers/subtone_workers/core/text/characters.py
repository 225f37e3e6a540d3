"""What each character of any script is to the tokenizer `unicode-1`. A change here needs a new tokenizer name."""

import sys
import unicodedata
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class CharacterClass(IntEnum):
    NOT_YET_SEEN = 0
    IGNORED = 1
    """Removed, so that the letters around it join."""
    SPACE = 2
    MARK = 3
    """A vowel sign or an accent, which belongs to the character before it."""
    LETTER = 4
    UNSPACED_LETTER = 5
    """Of a script that puts no spaces between words. Each is a word, and models read them in pairs and in order."""
    SYMBOL = 6
    """An emoji, or a sign such as `+` or `?`. Each is a word."""


# People and scrapers often leave apostrophes out, and "dont" should be the same word as "don't". The last is Arabic's
# tatweel, which only stretches a word.
_IGNORED = "'`\u2018\u2019\u02bc\u0640"
_PUNCTUATION_WITH_MEANING = "?!#%&*/:;@()\u061f\u00bf\u00a1"
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")

# Filling the whole table would take a second, so each character is looked up when it is first met.
_class_by_code = np.zeros(sys.maxunicode + 1, np.uint8)


def classes_of(codes: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the `CharacterClass` of each code point."""
    classes = _class_by_code.take(codes)
    if np.count_nonzero(classes) == len(classes):
        return classes
    for code in np.unique(codes[classes == CharacterClass.NOT_YET_SEEN]).tolist():
        _class_by_code[code] = _class_of(chr(code))
    return _class_by_code.take(codes)


def _class_of(character: str) -> CharacterClass:
    category = unicodedata.category(character)
    name = unicodedata.name(character, "")
    if character in _IGNORED or category == "Cf" or name.startswith("VARIATION SELECTOR"):
        return CharacterClass.IGNORED
    if category.startswith("M"):
        return CharacterClass.MARK
    if category.startswith("L") and name.startswith(_UNSPACED_SCRIPTS):
        return CharacterClass.UNSPACED_LETTER
    if category.startswith(("L", "N")):
        return CharacterClass.LETTER
    # An unassigned character is most likely an emoji that is newer than this Python.
    if category.startswith("S") or category == "Cn" or character in _PUNCTUATION_WITH_MEANING:
        return CharacterClass.SYMBOL
    return CharacterClass.SPACE
