"""Finds sentences, without changing the text, so that their offsets hold."""

import re

_ABBREVIATIONS = "Mr Mrs Ms Dr Prof St Gen Gov Sen Rep vs e\\.g i\\.e U\\.S U\\.K U\\.N [A-Z]".split()
_AFTER_ABBREVIATION = "|".join(rf"(?<=\b{word})" for word in _ABBREVIATIONS)
_CLOSERS = r"[\"'\u201d\u2019)*]*+"
_SENTENCE = re.compile(
    rf"\S(?:[^.!?\r\n]++|(?:{_AFTER_ABBREVIATION})\.|[.!?]++(?!{_CLOSERS}(?:\s|$)))*+(?:[.!?]++{_CLOSERS})?"
)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    return [(match.start(), match.start() + len(match[0].rstrip())) for match in _SENTENCE.finditer(text)]
