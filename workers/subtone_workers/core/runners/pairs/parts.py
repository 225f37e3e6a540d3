"""Cuts a post into claims and other sentences, and finds the pairs of them that are worth scoring."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from subtone_schemas.events import Span
from subtone_workers.core.text.html import blank_markup
from subtone_workers.core.text.sentences import sentence_spans
from subtone_workers.core.text.tokens import spell_out

_CANDIDATES_BEFORE = 4
_CANDIDATES_AFTER = 10
_MAX_TOKENS = 80
_MARKER_TOKENS = 2

_PARAGRAPH = re.compile(r"[^\r\n]+")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_QUOTE_MARKS = (">", "&gt;")


@dataclass(slots=True)
class Part:
    """A claim, a sentence, or what is left of a sentence beside a claim."""

    span: Span
    words: list[str]
    sentence: int
    paragraph: int
    is_claim: bool
    is_quote: bool


class Candidate(NamedTuple):
    """The positions, among a post's parts, of a claim and of a part that may justify it."""

    claim_at: int
    part_at: int


class _Layout:
    """Where a body's sentences and paragraphs are."""

    def __init__(self, body: str) -> None:
        self.sentences = sentence_spans(body)
        self._body = body
        self._sentence_starts = [start for start, _ in self.sentences]
        self._paragraph_starts: list[int] = []
        self._quoted_paragraphs: set[int] = set()
        for paragraph in _PARAGRAPH.finditer(body):
            text = paragraph[0].lstrip()
            if text.startswith(_QUOTE_MARKS):
                self._quoted_paragraphs.add(len(self._paragraph_starts))
            if text:
                self._paragraph_starts.append(paragraph.start())

    def part(self, span: Span, *, is_claim: bool) -> Part:
        """A part belongs to the sentence and the paragraph in which it ends."""
        start, end = span
        text = self._body[start:end]
        last_character = start + max(0, len(text.rstrip(" \t\r\n.!?")) - 1)
        sentence = bisect_right(self._sentence_starts, last_character)
        paragraph = max(0, bisect_right(self._paragraph_starts, last_character) - 1)
        is_quote = paragraph in self._quoted_paragraphs
        return Part(span, _words(text), sentence, paragraph, is_claim, is_quote)


def split_post(body: str, claims: Sequence[Span] = ()) -> list[Part]:
    """Cut a body into its claims and the text around them, in order."""
    body = blank_markup(body)
    layout = _Layout(body)
    claims = sorted(set(claims))
    parts = [layout.part(claim, is_claim=True) for claim in claims]
    for span in _outside_claims(layout.sentences, claims):
        if _LETTER_OR_DIGIT.search(body, *span):
            parts.append(layout.part(_trimmed(body, span), is_claim=False))
    return sorted(parts, key=lambda part: part.span)


def _words(text: str) -> list[str]:
    tokens = spell_out([(None, text)]).split(maxsplit=_MAX_TOKENS)
    return [token.decode() for token in tokens[_MARKER_TOKENS:_MAX_TOKENS]]


def _outside_claims(sentences: Sequence[Span], claims: Sequence[Span]) -> Iterator[Span]:
    """Yield the stretches of the sentences that no claim covers. Both are sorted, and claims may overlap."""
    next_claim = 0
    covered_until = 0
    for start, end in sentences:
        while next_claim < len(claims) and claims[next_claim][0] < end:
            claim_start, claim_end = claims[next_claim]
            gap_start = max(start, covered_until)
            if gap_start < claim_start:
                yield gap_start, claim_start
            covered_until = max(covered_until, claim_end)
            next_claim += 1
        gap_start = max(start, covered_until)
        if gap_start < end:
            yield gap_start, end


def _trimmed(body: str, span: Span) -> Span:
    start, end = span
    text = body[start:end]
    return end - len(text.lstrip(" \t,;:.-")), start + len(text.rstrip())


def candidates(parts: Sequence[Part]) -> list[Candidate]:
    """Pair each claim with each part near it that is no claim."""
    found = []
    for claim_at, claim in enumerate(parts):
        if not claim.is_claim:
            continue
        first = max(0, claim_at - _CANDIDATES_BEFORE)
        end = min(len(parts), claim_at + _CANDIDATES_AFTER + 1)
        for part_at in range(first, end):
            if not parts[part_at].is_claim:
                found.append(Candidate(claim_at, part_at))
    return found
