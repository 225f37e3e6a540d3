"""Finds sentences, without changing the text, so that their offsets hold."""

import re

from subtone_schemas.events import Span

_ABBREVIATIONS = "Mr Mrs Ms Dr Prof St Gen Gov Sen Rep vs e\\.g i\\.e U\\.S U\\.K U\\.N [A-Z]".split()
_AFTER_ABBREVIATION = "|".join(rf"(?<=\b{word})" for word in _ABBREVIATIONS)
_CLOSERS = r"[\"'\u201d\u2019)*]*+"
_SENTENCE = re.compile(
    rf"""\S
    (?: [^.!?\r\n]++                      # words
      | (?:{_AFTER_ABBREVIATION})\.       # the dot of an abbreviation
      | [.!?]++(?!{_CLOSERS}(?:\s|$))     # a stop with no space after it, as in 2.50
    )*+
    (?:[.!?]++{_CLOSERS})?                # the final stop, and the quotes or brackets that it closes
    """,
    re.VERBOSE,
)


def sentence_spans(text: str) -> list[Span]:
    """Return where each sentence starts and ends. The end of a line also ends a sentence."""
    spans = []
    for sentence in _SENTENCE.finditer(text):
        start = sentence.start()
        spans.append((start, start + len(sentence[0].rstrip())))
    return spans
