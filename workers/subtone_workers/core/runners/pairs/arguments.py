"""Cuts a post into claims and other sentences, and describes them to a `pairs` model as lists of named features.

A bundle's weights belong to these names. A change to them needs a new name in the manifest's `pairs.features`.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from subtone_schemas.events import Span
from subtone_workers.core.text.clean import blank_markup
from subtone_workers.core.text.sentences import sentence_spans
from subtone_workers.core.text.tokens import spell_out

_BEFORE, _AFTER = 4, 10
_LONG_WORD = 5
_WORDS_READ = 80
_PARAGRAPH = re.compile(r"[^\r\n]+")
_WORD = re.compile(r"[^\W_]")


@dataclass(slots=True)
class Part:
    """A claim, a sentence, or what is left of a sentence beside a claim."""

    span: Span
    words: list[str]
    sentence: int
    paragraph: int
    is_claim: bool
    is_quote: bool


def _words(text: str) -> list[str]:
    return [word.decode() for word in spell_out([(None, text)]).split(maxsplit=_WORDS_READ)[2:_WORDS_READ]]


def split(body: str, claims: Sequence[Span] = ()) -> list[Part]:
    """Return the parts in order."""
    body = blank_markup(body)
    sentences = sentence_spans(body)
    starts, paragraphs = [start for start, _ in sentences], list(_PARAGRAPH.finditer(body))
    paragraphs = [each for each in paragraphs if each[0].strip()]
    paragraph_starts = [each.start() for each in paragraphs]
    quotes = [each[0].lstrip().startswith((">", "&gt;")) for each in paragraphs]

    def part(span: Span, is_claim: bool) -> Part:
        last = span[0] + max(0, len(body[span[0] : span[1]].rstrip(" \t\r\n.!?")) - 1)
        paragraph = max(0, bisect_right(paragraph_starts, last) - 1)
        words = _words(body[span[0] : span[1]])
        return Part(
            span, words, bisect_right(starts, last), paragraph, is_claim, any(quotes[paragraph : paragraph + 1])
        )

    ordered = sorted(set(claims))
    rest = (span for span in _outside(sentences, ordered) if _WORD.search(body, *span))
    parts = [part(claim, True) for claim in ordered] + [part(_trimmed(body, span), False) for span in rest]
    return sorted(parts, key=lambda each: each.span)


def _outside(sentences: Sequence[Span], claims: Sequence[Span]) -> Iterator[Span]:
    upcoming, covered = 0, 0
    for start, end in sentences:
        while upcoming < len(claims) and claims[upcoming][0] < end:
            if max(start, covered) < claims[upcoming][0]:
                yield max(start, covered), claims[upcoming][0]
            covered, upcoming = max(covered, claims[upcoming][1]), upcoming + 1
        if max(start, covered) < end:
            yield max(start, covered), end


def _trimmed(body: str, span: Span) -> Span:
    text = body[span[0] : span[1]]
    return span[1] - len(text.lstrip(" \t,;:.-")), span[0] + len(text.rstrip())


def candidates(parts: Sequence[Part]) -> list[tuple[int, int]]:
    """Return the positions of each claim and of each part near it."""
    return [
        (claim, other)
        for claim in range(len(parts))
        if parts[claim].is_claim
        for other in range(max(0, claim - _BEFORE), min(len(parts), claim + _AFTER + 1))
        if not parts[other].is_claim
    ]


def _size(part: Part) -> int:
    return bisect_left((1, 2, 4, 7, 12, 20, 35), len(part.words))


def _opening(part: Part) -> str:
    return part.words[0] if part.words else ""


def _looks(part: Part) -> list[str]:
    asks = "?" in part.words
    return ["always", f"size={_size(part)}", f"quote={part.is_quote}", f"asks={asks}", f"opens={_opening(part)}"]


def claim_features(parts: Sequence[Part], index: int) -> list[str]:
    """Describe a whole sentence, to tell whether it makes a claim."""
    part, before, after = parts[index], parts[max(0, index - 1) : index], parts[index + 1 : index + 2]
    first, last = (all(each.paragraph != part.paragraph for each in side) for side in (before, after))
    features = [
        *_looks(part),
        f"first={first},last={last}",
        f"from_start={min(index, 4)}",
        f"from_end={min(len(parts) - index, 4)}",
        *(f"after_quote={each.is_quote}" for each in before),
        *(f"next_opens={_opening(each)}" for each in after),
        *(f"word={word}" for word in part.words),
        *(f"word={one}_{two}" for one, two in pairwise(part.words)),
    ]
    return [f"claim:{feature}" for feature in dict.fromkeys(features)]


def pair_features(parts: Sequence[Part], claim_at: int, part_at: int) -> list[str]:
    """Describe a part's place beside a claim, its rivals for that part, and the words that join them."""
    claim, part, step = parts[claim_at], parts[part_at], 1 if part_at > claim_at else -1
    between, side = parts[min(claim_at, part_at) + 1 : max(claim_at, part_at)], "after" if step > 0 else "before"
    rivals = min(2, sum(each.is_claim for each in between))
    distance = min(6, sum(len(each.words) > 3 for each in between))
    breaks = min(2, abs(part.paragraph - claim.paragraph))
    beyond = parts[part_at + 1 : part_at + 7] if step > 0 else parts[max(0, part_at - 6) : part_at][::-1]
    rival = next((number for number, each in enumerate(beyond) if each.is_claim), None)
    near = rival is not None and beyond[rival].paragraph == part.paragraph
    tied = rival is not None and beyond[rival].sentence == part.sentence
    place = f"{side},rivals={rivals}"
    shared = {word for word in part.words if len(word) >= _LONG_WORD}.intersection(claim.words)
    features = [
        f"{place},distance={distance}",
        f"{place},breaks={breaks}",
        f"{place},breaks={min(1, breaks)},rival_beyond={near},{tied}",
        f"{side},same_sentence={part.sentence == claim.sentence},short={len(part.words) < 4}",
        f"quote_between={any(each.is_quote for each in between)}",
        f"shared={min(3, len(shared))}",
        f"{side},claim_size={_size(claim)}",
        f"{side},claim_asks={'?' in claim.words}",
        f"{side},claim_opens={_opening(claim)}",
        *_looks(part),
        *(f"{side},joined={word}" for each in between if len(each.words) <= 3 and not rivals for word in each.words),
    ]
    if not rivals:
        features += [f"{side},opens={_opening(part)}", f"{side},open,size={_size(part)}"]
    if rival is not None:
        features += [f"{place},rival_nearer={rival < len(between)}"]
    return [f"pair:{feature}" for feature in dict.fromkeys(features)]
