"""The fast tokenizer: a whole batch becomes one array of word hashes, with no Python object per word."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.text.clean import clean
from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE

Text = tuple[str | None, str | None]
"""A title and a body."""

# UTF-8 never holds these two bytes, so no text can forge a boundary.
TITLE_MARK = b"\xff"
BODY_MARK = b"\xfe"

_LAYOUT = b" " + TITLE_MARK + b" %b " + BODY_MARK + b" %b"
_PUNCTUATION = (b"?", b"!", b'"')
_KEPT = set((string.ascii_letters + string.digits).encode() + b"".join(_PUNCTUATION)) | set(range(128, 256))
_LOWER_CASE_WORDS = bytes(byte if byte in _KEPT else ord(" ") for byte in range(256)).lower()
_PADDING = b" " * 8
_SPARE_BITS = np.arange(64, -1, -8, dtype=np.uint64)
"""By a word's size, how much of its first eight bytes is not the word."""
_TAIL_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HEAD_MIXER = np.uint64(0xC2B2AE3D27D4EB4F)
_LAST_MIXER = np.uint64(0xD6E8FEB86659FD93)


@dataclass(frozen=True, slots=True)
class Tokens:
    """The words of a batch of texts, end to end. Text `i` is `hashes[starts[i]:starts[i] + lengths[i]]`."""

    hashes: NDArray[np.uint64]
    initials: NDArray[np.uint8]
    starts: NDArray[np.intp]
    lengths: NDArray[np.intp]

    def part(self, starts: NDArray[np.intp], lengths: NDArray[np.intp]) -> "Tokens":
        """Return these stretches as texts of their own."""
        new_starts = lengths.cumsum() - lengths
        places = np.repeat(starts - new_starts, lengths) + np.arange(lengths.sum())
        return Tokens(self.hashes[places], self.initials[places], new_starts, lengths)

    def count(self, chosen: NDArray[np.bool_]) -> NDArray[np.int32]:
        """Return how many of each text's words are chosen."""
        return np.add.reduceat(chosen.view(np.uint8), self.starts, dtype=np.int32)


def largest(counts: NDArray[np.intp]) -> int:
    """For a short array, `max` takes several times as long."""
    return counts.item(counts.argmax()) if len(counts) else 0


def spell_out(texts: Sequence[Text]) -> bytes:
    """Return the texts' lower-case words and marks, with spaces between them."""
    # Dense, because most text needs no cleaning, and a call for each part would double the time of this function.
    # A part needs cleaning if it is not ASCII or may hold markup: the characters are `html.MARKUP_OPENERS`.
    parts = [
        b""
        if not part
        else clean(part)
        if not part.isascii() or "<" in part or "&" in part or "[" in part or "{" in part or part == UNAVAILABLE_VALUE
        else part.encode()
        for text in texts
        for part in text
    ]
    # A bytearray translates faster than bytes do.
    spaced = bytearray(_LAYOUT * len(texts)) % tuple(parts)
    # People and scrapers often leave apostrophes out, and "dont" should be the same word as "don't".
    spaced = spaced.replace(b"'", b"").translate(_LOWER_CASE_WORDS)
    for mark in _PUNCTUATION:
        spaced = spaced.replace(mark, b" %b " % mark)
    return bytes(spaced)


def hash_words(spaced: bytes) -> Tokens:
    """Hash each word by its first eight bytes, its last eight and its length."""
    padded = b"".join((_PADDING, spaced, _PADDING))
    characters = np.frombuffer(padded, np.uint8)
    in_word = characters != ord(" ")
    # An edge is the position just before a word, or its last byte.
    edges = (in_word[1:] != in_word[:-1]).nonzero()[0]
    before = edges[::2]
    last = edges[1::2]
    sizes = (last - before).view(np.uint64)
    eight_bytes = np.ndarray((len(padded) - 7,), "<u8", padded, strides=(1,))
    heads = eight_bytes[1:][before]
    initials = heads.astype(np.uint8)
    starts = (initials == TITLE_MARK[0]).nonzero()[0]
    spare_bits = _SPARE_BITS.take(sizes.view(np.int64), mode="clip")
    heads <<= spare_bits
    # Most words are short, and their last bytes are their first. Unaligned reads are the slowest step.
    hashes = heads >> spare_bits
    long = (sizes > 8).nonzero()[0]
    hashes[long] = eight_bytes[last[long] - 7]
    hashes *= _TAIL_MIXER
    heads *= _HEAD_MIXER
    hashes += heads
    hashes += sizes
    hashes ^= hashes >> 32
    hashes *= _LAST_MIXER
    # `np.diff` is slow for a few texts.
    lengths = len(hashes) - starts
    lengths[:-1] = starts[1:] - starts[:-1]
    return Tokens(hashes, initials, starts, lengths)
