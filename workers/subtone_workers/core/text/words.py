"""The tokenizer `unicode-1`, for every script: a batch of texts becomes arrays, with no Python object per word.

For a few short texts, the cost is in the number of NumPy's calls, and most of all of those that are written in Python,
such as `any`, `diff` and `roll`.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.text.characters import CharacterClass, classes_of
from subtone_workers.core.text.hash_index import Hashes

Rows = NDArray[np.intp]

# The hash of a stretch of characters is a polynomial in `_BASE`, so running sums give that of any stretch at once.
_BASE = 0x9E3779B97F4A7C15
_INVERSE_OF_BASE = pow(_BASE, -1, 2**64)
_MIXER = np.uint64(0xD6E8FEB86659FD93)
_PAIR_MIXER = np.uint64(0xA24BAED4963EE407)
_NGRAM_TAG = np.uint64(0x2545F4914F6CDD1D)
_WORD_START_TAG = np.uint64(0xC2B2AE3D27D4EB4F)
_WORD_END_TAG = np.uint64(0x165667B19E3779F9)
_NGRAM_CHARACTERS = 30
"""Only so much of a word gives n-grams. What is longer is an address or a hash."""
_KEPT_POWERS = 2**13

# NumPy would compare with an enum in 64 bits.
_IGNORED = np.uint8(CharacterClass.IGNORED)
_SPACE = np.uint8(CharacterClass.SPACE)
_MARK = np.uint8(CharacterClass.MARK)
_LETTER = np.uint8(CharacterClass.LETTER)
_UNSPACED_LETTER = np.uint8(CharacterClass.UNSPACED_LETTER)


class Ngrams(NamedTuple):
    hashes: Hashes
    owners: Rows
    """For each n-gram, its word's place among the words that were asked for. They are in that order."""


@dataclass(frozen=True)
class Words:
    """The words of a batch of texts, end to end. Text `i` is `hashes[starts[i]:starts[i] + lengths[i]]`."""

    hashes: Hashes
    starts: Rows
    lengths: Rows
    _characters: "_Characters"
    _first_characters: Rows
    _sizes: Rows

    @cached_property
    def is_unspaced(self) -> NDArray[np.bool_]:
        return np.asarray(self._characters.classes.take(self._first_characters) == _UNSPACED_LETTER)

    def with_word_before(self, hashes: Hashes) -> Hashes:
        """Join each word with the hash before it. Given the words, this gives pairs, and given those, triples."""
        # The spare place is the start of any last texts that have no words.
        before = np.empty(len(hashes) + 1, np.uint64)
        before[1:] = hashes
        before[self.starts] = 0
        return _mix(before[:-1] * _PAIR_MIXER + self.hashes)

    def ngrams(self, word_rows: Rows, sizes: Sequence[int]) -> Ngrams:
        """Return the character n-grams of some words. Those at a word's start or end differ from those inside it."""
        word_sizes = self._sizes[word_rows]
        counts = np.minimum(word_sizes, _NGRAM_CHARACTERS)[:, None] - np.array(sizes) + 1
        counts = np.maximum(0, counts).ravel()
        owners, size_numbers = np.divmod(np.arange(len(counts)).repeat(counts), len(sizes))
        ngram_sizes = np.array(sizes)[size_numbers]
        offsets = places_in_runs(counts)

        hashes = self._characters.hash(self._first_characters[word_rows][owners] + offsets, ngram_sizes)
        hashes += _NGRAM_TAG
        hashes += _WORD_START_TAG * (offsets == 0)
        hashes += _WORD_END_TAG * (offsets + ngram_sizes == word_sizes[owners])
        return Ngrams(_mix(hashes), owners)

    def spellings(self, word_rows: Rows) -> list[str]:
        text = self._characters.codes.astype(np.uint32).tobytes().decode("utf-32-le")
        starts = self._first_characters[word_rows]
        ends = starts + self._sizes[word_rows]
        return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


class _Characters:
    def __init__(self, codes: NDArray[Any], classes: NDArray[np.uint8]) -> None:
        self.codes = codes
        self.classes = classes
        self._inverse_powers = _powers(_INVERSE_OF_BASE, len(codes))
        self._running_sums = np.zeros(len(codes) + 1, np.uint64)
        np.add.accumulate(_powers(_BASE, len(codes)) * codes, out=self._running_sums[1:])

    def hash(self, starts: Rows, sizes: Rows) -> Hashes:
        sums = self._running_sums.take(starts + sizes) - self._running_sums.take(starts)
        return np.asarray(sums * self._inverse_powers.take(starts))


def _powers(base: int, count: int) -> Hashes:
    if count <= _KEPT_POWERS:
        return _kept_powers(base)[:count]
    return np.full(count, base, np.uint64).cumprod()


@cache
def _kept_powers(base: int) -> Hashes:
    return _powers(base, _KEPT_POWERS + 1)


def split_words(texts: Sequence[str]) -> Words:
    """Split texts that hold no markup. Case and Unicode form make no difference."""
    folded = [text.lower() if text.isascii() else _fold(text) for text in texts]
    codes = _code_points(" " + " ".join(folded) + " ")
    # The space before each text, and the one after the last.
    text_edges = np.array([0, *accumulate([len(text) + 1 for text in folded])])

    classes = classes_of(codes)
    is_ignored = classes == _IGNORED
    if np.count_nonzero(is_ignored):
        text_edges -= is_ignored.nonzero()[0].searchsorted(text_edges)
        is_kept = ~is_ignored
        codes = codes[is_kept]
        classes = classes[is_kept]

    first_characters, sizes = _find_words(classes)
    characters = _Characters(codes, classes)
    word_edges = first_characters.searchsorted(text_edges)
    starts = word_edges[:-1]
    return Words(
        hashes=_mix(characters.hash(first_characters, sizes)),
        starts=starts,
        lengths=word_edges[1:] - starts,
        _characters=characters,
        _first_characters=first_characters,
        _sizes=sizes,
    )


def places_in_runs(run_lengths: Rows) -> Rows:
    """Count from 0 within each run: lengths of 2 and 3 give 0, 1, 0, 1, 2."""
    run_starts = run_lengths.cumsum() - run_lengths
    return np.asarray(np.arange(run_lengths.sum()) - run_starts.repeat(run_lengths))


def _fold(text: str) -> str:
    # Folding the case can undo the normal form, as for the Greek letters with two accents.
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def _code_points(text: str) -> NDArray[Any]:
    if text.isascii():
        return np.frombuffer(text.encode(), np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")


def _find_words(classes: NDArray[np.uint8]) -> tuple[Rows, Rows]:
    """Return where each word starts, and its size. The first and the last character must be spaces."""
    is_mark = classes == _MARK
    if np.count_nonzero(is_mark):
        base_characters = np.maximum.accumulate(np.arange(len(classes)) * ~is_mark)
        classes = classes.take(base_characters)
    is_letter = classes == _LETTER
    is_break = ~(is_mark[1:] | (is_letter[1:] & is_letter[:-1]))
    is_in_word = classes != _SPACE
    (before,) = (is_in_word[1:] & is_break).nonzero()
    (last,) = (is_in_word[:-1] & is_break).nonzero()
    return before + 1, last - before


def _mix(hashes: Hashes) -> Hashes:
    """Spread each hash over all its bits, in place."""
    hashes *= _MIXER
    hashes ^= hashes >> 32
    hashes *= _MIXER
    return hashes
