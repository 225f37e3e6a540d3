"""Makes more texts for a teacher to score, by altering those at hand. No label is needed, as the teacher gives one."""

import random
from collections.abc import Callable, Sequence

_CHARACTERS_PER_SPACE = 12
"""A text with fewer spaces than this is in a script without them, and is altered by the character."""
_LONGEST_COPY = 48
"""In words. Of a longer text a stretch is altered, since the teacher's time grows with the length."""
_DROP_CHANCE = 0.2
_SWAP_CHANCE = 0.15

Pieces = list[str]


def altered_copies(texts: Sequence[str], count: int, most_characters: int, seed: int) -> list[str]:
    """Try `count` times to make a new text, or until the copies have so many characters in all."""
    draw = random.Random(seed)
    all_pieces = list(filter(None, map(_pieces_of, texts)))
    known = set(texts)
    copies = []
    characters = 0
    for _ in range(count):
        if not all_pieces or characters > most_characters:
            break
        alter = draw.choice(_ALTERATIONS)
        pieces = _stretch_of(draw.choice(all_pieces), draw)
        other_pieces = _stretch_of(draw.choice(all_pieces), draw)
        copy = "".join(alter(pieces, other_pieces, draw)).strip()
        characters += len(copy)
        if copy and copy not in known:
            known.add(copy)
            copies.append(copy)
    return copies


def _pieces_of(text: str) -> Pieces:
    words = text.split()
    if text.isascii() or len(words) * _CHARACTERS_PER_SPACE > len(text):
        return [f"{word} " for word in words]
    return list(text)


def _stretch_of(pieces: Pieces, draw: random.Random) -> Pieces:
    if len(pieces) <= _LONGEST_COPY:
        return pieces
    size = draw.randint(_LONGEST_COPY // 4, _LONGEST_COPY)
    start = draw.choice([0, draw.randrange(len(pieces) - size)])
    return pieces[start : start + size]


def _drop_words(pieces: Pieces, other_pieces: Pieces, draw: random.Random) -> Pieces:
    return [piece for piece in pieces if draw.random() > _DROP_CHANCE]


def _swap_in_words(pieces: Pieces, other_pieces: Pieces, draw: random.Random) -> Pieces:
    swapped = list(pieces)
    for _ in range(1 + int(_SWAP_CHANCE * len(pieces))):
        swapped[draw.randrange(len(pieces))] = draw.choice(other_pieces)
    return swapped


def _splice(pieces: Pieces, other_pieces: Pieces, draw: random.Random) -> Pieces:
    share = draw.uniform(0.2, 0.8)
    return pieces[: round(share * len(pieces))] + other_pieces[round(share * len(other_pieces)) :]


def _keep_a_stretch(pieces: Pieces, other_pieces: Pieces, draw: random.Random) -> Pieces:
    size = draw.randint((len(pieces) + 2) // 3, len(pieces))
    start = draw.randint(0, len(pieces) - size)
    return pieces[start : start + size]


_ALTERATIONS: list[Callable[[Pieces, Pieces, random.Random], Pieces]] = [
    _drop_words,
    _swap_in_words,
    _splice,
    _keep_a_stretch,
]
