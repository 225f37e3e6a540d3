"""Cuts a post into claims and other sentences, and describes them to a `pairs` model as lists of named features.

A bundle's weights belong to these names, and so to the numbers below. A change to either needs a new name in the
manifest's `pairs.features`.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from subtone_schemas.events import Span
from subtone_workers.core.text.clean import blank_markup
from subtone_workers.core.text.sentences import sentence_spans
from subtone_workers.core.text.tokens import spell_out

_CANDIDATES_BEFORE = 4
_CANDIDATES_AFTER = 10
_RIVAL_SEARCH_PARTS = 6
_MAX_TOKENS = 80
_MARKER_TOKENS = 2
_MAX_CONNECTIVE_WORDS = 3
_MIN_CONTENT_WORD_LETTERS = 5
_SIZE_BUCKETS = (1, 2, 4, 7, 12, 20, 35)
# Larger counts share the feature of their cap.
_POSITION_CAP = 4
_RIVALS_CAP = 2
_DISTANCE_CAP = 6
_BREAKS_CAP = 2
_SHARED_WORDS_CAP = 3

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


def split(body: str, claims: Sequence[Span] = ()) -> list[Part]:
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


def claim_features(parts: Sequence[Part], index: int) -> list[str]:
    """Describe a whole sentence, to tell whether it makes a claim."""
    part = parts[index]
    has_previous = index > 0
    has_next = index + 1 < len(parts)
    opens_paragraph = not has_previous or parts[index - 1].paragraph != part.paragraph
    closes_paragraph = not has_next or parts[index + 1].paragraph != part.paragraph
    features = [
        *_surface_features(part),
        f"first={opens_paragraph},last={closes_paragraph}",
        f"from_start={min(index, _POSITION_CAP)}",
        f"from_end={min(len(parts) - index, _POSITION_CAP)}",
    ]
    if has_previous:
        features.append(f"after_quote={parts[index - 1].is_quote}")
    if has_next:
        features.append(f"next_opens={_first_word(parts[index + 1])}")
    features += [f"word={word}" for word in part.words]
    features += [f"word={first}_{second}" for first, second in pairwise(part.words)]
    return _distinct("claim", features)


def pair_features(parts: Sequence[Part], claim_at: int, part_at: int) -> list[str]:
    """Describe a part's place beside a claim, the rival claims that it may justify instead, and the words between."""
    claim = parts[claim_at]
    part = parts[part_at]
    if part_at > claim_at:
        side = "after"
        between = parts[claim_at + 1 : part_at]
        beyond = parts[part_at + 1 : part_at + 1 + _RIVAL_SEARCH_PARTS]
    else:
        side = "before"
        between = parts[part_at + 1 : claim_at]
        beyond = parts[max(0, part_at - _RIVAL_SEARCH_PARTS) : part_at][::-1]

    gap = _gap(between)
    place = f"{side},rivals={min(gap.rivals, _RIVALS_CAP)}"
    breaks = min(abs(part.paragraph - claim.paragraph), _BREAKS_CAP)
    rival_at = _first_claim(beyond)
    rival_shares_paragraph = rival_at is not None and beyond[rival_at].paragraph == part.paragraph
    rival_shares_sentence = rival_at is not None and beyond[rival_at].sentence == part.sentence
    features = [
        f"{place},distance={min(gap.distance, _DISTANCE_CAP)}",
        f"{place},breaks={breaks}",
        f"{place},breaks={min(1, breaks)},rival_beyond={rival_shares_paragraph},{rival_shares_sentence}",
        f"{side},same_sentence={part.sentence == claim.sentence},short={len(part.words) <= _MAX_CONNECTIVE_WORDS}",
        f"quote_between={gap.has_quote}",
        f"shared={min(_shared_content_words(claim, part), _SHARED_WORDS_CAP)}",
        f"{side},claim_size={_size_bucket(claim)}",
        f"{side},claim_asks={'?' in claim.words}",
        f"{side},claim_opens={_first_word(claim)}",
        *_surface_features(part),
    ]
    if not gap.rivals:
        features += [f"{side},joined={word}" for word in gap.connectives]
        features.append(f"{side},opens={_first_word(part)}")
        features.append(f"{side},open,size={_size_bucket(part)}")
    if rival_at is not None:
        features.append(f"{place},rival_nearer={rival_at < len(between)}")
    return _distinct("pair", features)


@dataclass(slots=True)
class _Gap:
    """What lies between a claim and a part. A very short part, such as "because", adds connectives, not distance."""

    connectives: list[str]
    distance: int = 0
    rivals: int = 0
    has_quote: bool = False


def _gap(between: Sequence[Part]) -> _Gap:
    gap = _Gap(connectives=[])
    for part in between:
        gap.rivals += part.is_claim
        gap.has_quote |= part.is_quote
        if len(part.words) <= _MAX_CONNECTIVE_WORDS:
            gap.connectives += part.words
        else:
            gap.distance += 1
    return gap


def _first_claim(parts: Sequence[Part]) -> int | None:
    for position, part in enumerate(parts):
        if part.is_claim:
            return position
    return None


def _shared_content_words(claim: Part, part: Part) -> int:
    content_words = {word for word in part.words if len(word) >= _MIN_CONTENT_WORD_LETTERS}
    return len(content_words.intersection(claim.words))


def _surface_features(part: Part) -> list[str]:
    size = _size_bucket(part)
    asks = "?" in part.words
    return ["always", f"size={size}", f"quote={part.is_quote}", f"asks={asks}", f"opens={_first_word(part)}"]


def _size_bucket(part: Part) -> int:
    return bisect_left(_SIZE_BUCKETS, len(part.words))


def _first_word(part: Part) -> str:
    return part.words[0] if part.words else ""


def _distinct(prefix: str, features: Sequence[str]) -> list[str]:
    return [f"{prefix}:{feature}" for feature in dict.fromkeys(features)]
