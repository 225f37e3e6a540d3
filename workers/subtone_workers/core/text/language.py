"""Counts each text's words, and tells English from other languages.

Word lists settle most texts, a whole batch at once. The few that are left are read one at a time.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.text import prose
from subtone_workers.core.text.lexicon import ENGLISH_CUES, FOREIGN_CUES, english_words
from subtone_workers.core.text.tokens import BODY_MARK, TITLE_MARK, Text, Tokens, hash_words, largest

_FIRST_NON_ASCII = 128
_LONG_TEXT_WORDS = 50
_ENGLISH_WORDS_IN_A_HUNDRED = 3
_PLAIN_SHARE_OF_CUES = 0.15
_PLAIN_SHARE_OF_KNOWN_WORDS = 0.7
_SLOT_BITS = 20
_SAMPLE = 64
_NOT_WORDS = b" ".join((TITLE_MARK, BODY_MARK, b'? ! "'))

# Each count has a byte of one number, so that a single sum gives all four. A sample is too short to overflow one.
_COUNTS = np.dtype("<u4")
_WORD = 1
_KNOWN = 2**8
_ENGLISH_CUE = 2**16
_FOREIGN_CUE = 2**24
_COUNTS_BY_LIST = np.array([0, _KNOWN, _KNOWN + _ENGLISH_CUE, _FOREIGN_CUE], _COUNTS)
_COUNTS_BY_INITIAL = np.zeros(256, _COUNTS)
_COUNTS_BY_INITIAL[ord("a") : ord("z") + 1] = _WORD
_COUNTS_BY_INITIAL[_FIRST_NON_ASCII : BODY_MARK[0]] = _WORD + 2 * _FOREIGN_CUE


@dataclass(frozen=True, slots=True)
class _WordCounts:
    """For each text. A word in another script counts as two foreign cues."""

    words: NDArray[np.int32]
    known: NDArray[np.int32]
    english_cues: NDArray[np.int32]
    foreign_cues: NDArray[np.int32]

    def are_plainly_english(self) -> NDArray[np.bool_]:
        # Other languages spell a few function words alike, such as "was", "in" and "to".
        has_grammar = self.english_cues > np.maximum(2 + 2 * self.foreign_cues, _PLAIN_SHARE_OF_CUES * self.words)
        has_words = self.known >= _PLAIN_SHARE_OF_KNOWN_WORDS * self.words
        has_one_stranger = (self.words - self.known < 2) & (self.foreign_cues == 0)
        has_few_foreign_cues = self.foreign_cues <= 1 + self.english_cues
        return np.asarray(has_grammar | has_one_stranger | (has_words & has_few_foreign_cues))

    def have_foreign_grammar(self) -> NDArray[np.bool_]:
        # One foreign word is no evidence: think of the Tour de France.
        are_outnumbered = self.foreign_cues > np.maximum(1, self.english_cues)
        has_no_cues = 100 * self.english_cues < _ENGLISH_WORDS_IN_A_HUNDRED * self.words
        return are_outnumbered | (has_no_cues & (self.words >= _LONG_TEXT_WORDS))


class Inspection(NamedTuple):
    word_counts: NDArray[np.int32]
    is_foreign: NDArray[np.bool_]


def inspect(tokens: Tokens, texts: Sequence[Text] = ()) -> Inspection:
    """Return each text's number of words, or a large part of it, and whether there is evidence that it is not English.

    A long text whose middle is plainly English is not read further. Without `texts`, function words alone decide.
    """
    has_long_text = largest(tokens.lengths) > _SAMPLE
    counts = _count_middles(tokens) if has_long_text else _count(tokens, tokens.starts, tokens.lengths)
    words = counts.words
    if not texts:
        return Inspection(words, counts.have_foreign_grammar())
    foreign = np.zeros(len(words), np.bool_)
    for row in (~counts.are_plainly_english()).nonzero()[0].tolist():
        foreign[row] = prose.is_foreign(texts[row])
    if has_long_text:
        partly_counted = np.flatnonzero((words < _LONG_TEXT_WORDS) & (tokens.lengths > _SAMPLE))
        whole = tokens.part(tokens.starts[partly_counted], tokens.lengths[partly_counted])
        words[partly_counted] = whole.count(_COUNTS_BY_INITIAL.take(whole.initials) > 0)
    return Inspection(words, foreign)


def _count_middles(tokens: Tokens) -> _WordCounts:
    lengths = np.minimum(tokens.lengths, _SAMPLE)
    starts = tokens.starts + (tokens.lengths - lengths) // 2
    # Cutting the middles out costs more than it saves, unless most words lie outside them.
    if len(tokens.hashes) > 2 * lengths.sum():
        tokens = tokens.part(starts, lengths)
        starts = tokens.starts
    return _count(tokens, starts, lengths)


def _count(tokens: Tokens, starts: NDArray[np.intp], lengths: NDArray[np.intp]) -> _WordCounts:
    counts = np.zeros(len(tokens.hashes) + 1, _COUNTS)
    by_list = _COUNTS_BY_LIST.take(_list_by_slot().take(_slots(tokens.hashes)))
    np.add(by_list, _COUNTS_BY_INITIAL.take(tokens.initials), out=counts[:-1])
    edges = starts.repeat(2)
    edges[1::2] += lengths
    sums = np.add.reduceat(counts, edges, dtype=_COUNTS)[::2].copy()
    four_counts_by_text = sums.view(np.uint8).reshape(-1, 4)
    by_count = four_counts_by_text.T.astype(np.int32, order="C")
    return _WordCounts(by_count[0], by_count[1], by_count[2], by_count[3])


@cache
def _list_by_slot() -> NDArray[np.uint8]:
    """One stranger in fifty shares an English word's slot. That is cheaper than a check, and does no harm in a sum."""
    table = np.zeros(2**_SLOT_BITS, np.uint8)
    word_lists: list[Iterable[bytes]] = [english_words(), ENGLISH_CUES, FOREIGN_CUES]
    for number, words in enumerate(word_lists, 1):
        table[_slots(hash_words(b" ".join(words)).hashes)] = number
    table[_slots(hash_words(_NOT_WORDS).hashes)] = 0
    return table


def _slots(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (hashes >> (64 - _SLOT_BITS)).view(np.int64)
