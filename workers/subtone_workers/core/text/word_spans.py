"""Finds the words of one text where they stand, in any script, so that they can be shown or taken out."""

import re

import numpy as np

from subtone_schemas.events import Span
from subtone_workers.core.text.characters import CharacterClass, classes_of

# The pattern is matched against a string that has each character's class in that character's place.
_LETTER = CharacterClass.LETTER
_MARK = CharacterClass.MARK
_WORD = re.compile(
    f"{_LETTER}(?:{CharacterClass.IGNORED}*[{_LETTER}{_MARK}])*"
    f"|{CharacterClass.UNSPACED_LETTER}{_MARK}*"
    f"|{CharacterClass.SYMBOL}"
)


def word_spans(text: str) -> list[Span]:
    """An emoji is a word, and so is each letter of a script without spaces. ASCII signs are not."""
    codes = np.fromiter(map(ord, text), np.uint32, len(text))
    classes = "".join(map(str, classes_of(codes).tolist()))
    spans = []
    for match in _WORD.finditer(classes):
        first_character = text[match.start()]
        if first_character.isalnum() or not first_character.isascii():
            spans.append(match.span())
    return spans
