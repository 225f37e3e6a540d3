"""Describes a post's parts to a `pairs` model, as lists of named features.

A bundle's weights belong to these names, and to the numbers here and in `parts.py`. A change to either needs a new name
in the manifest's `pairs.features`.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from subtone_workers.core.runners.pairs.parts import Part

_RIVAL_SEARCH_PARTS = 6
_MAX_CONNECTIVE_WORDS = 3
_MIN_CONTENT_WORD_LETTERS = 5
_SIZE_BUCKETS = (1, 2, 4, 7, 12, 20, 35)
# Larger counts share the feature of their cap.
_POSITION_CAP = 4
_RIVALS_CAP = 2
_DISTANCE_CAP = 6
_BREAKS_CAP = 2
_SHARED_WORDS_CAP = 3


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
