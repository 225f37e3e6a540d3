"""Counts each text's words, and tells English from other languages.

Function words settle most texts, and a word list most of the rest, both for a whole batch at once. The few that are
left are read one at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from subtone_workers.text import prose
from subtone_workers.text.lexicon import ENGLISH_CUES, FOREIGN_CUES, english_words
from subtone_workers.text.tokens import BODY_MARK, Text, Tokens
from subtone_workers.text.vocabulary import Vocabulary

_FIRST_NON_ASCII = 128
_LONG_TEXT_WORDS = 50
_SAMPLE = 64
"""At most 255, since counts are bytes."""
_ENGLISH_WORDS_IN_A_HUNDRED = 3
_PLAIN_SHARE_OF_CUES = 0.22
_PLAIN_SHARE_OF_KNOWN_WORDS = 0.7
_COUNTS = np.dtype("<u4")
_WORD, _ENGLISH, _FOREIGN, _OTHER_SCRIPT = 1, 2**8, 2**16, 2**24
_COUNT_BY_INITIAL = np.zeros(256, _COUNTS)
_COUNT_BY_INITIAL[ord("a") : ord("z") + 1] = _WORD
_COUNT_BY_INITIAL[_FIRST_NON_ASCII : BODY_MARK[0]] = _WORD + _OTHER_SCRIPT


@dataclass(frozen=True, slots=True)
class _Cues:
    """For each text, its words, and those that are English function words or plainly foreign."""

    words: NDArray[np.int32]
    english: NDArray[np.int32]
    foreign: NDArray[np.int32]
    other_script: NDArray[np.int32]

    @property
    def lack_grammar(self) -> NDArray[np.bool_]:
        return (self.words >= _LONG_TEXT_WORDS) & (100 * self.english < _ENGLISH_WORDS_IN_A_HUNDRED * self.words)

    @property
    def are_outnumbered(self) -> NDArray[np.bool_]:
        # One foreign word is no evidence: think of the Tour de France.
        return (self.foreign > self.english) & ((self.foreign > 1) | (2 * self.other_script >= self.words))

    @property
    def are_plainly_english(self) -> NDArray[np.bool_]:
        # Other languages spell a few words alike, such as "was", "in" and "to".
        return (self.english > 2 + 2 * self.foreign) & (self.english >= _PLAIN_SHARE_OF_CUES * self.words)


@cache
def _cue_counts() -> tuple[Vocabulary, NDArray[np.uint32]]:
    vocabulary = Vocabulary([*ENGLISH_CUES, *FOREIGN_CUES])
    counts = [_ENGLISH * (word in ENGLISH_CUES) + _FOREIGN * (word in FOREIGN_CUES) for word in vocabulary.words]
    return vocabulary, np.array([0, *counts], _COUNTS)


@cache
def _known_words() -> Vocabulary:
    return Vocabulary(sorted(english_words(), key=lambda word: (len(word), word)))


def inspect(tokens: Tokens, texts: Sequence[Text] = ()) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Return each text's number of words, or a large part of it, and whether there is evidence that it is not English.

    A long text whose middle is plainly English is not read further. Without `texts`, function words alone decide.
    """
    sample = tokens
    if tokens.lengths.max() > _SAMPLE:
        lengths = np.minimum(tokens.lengths, _SAMPLE)
        sample = tokens.part(tokens.starts + (tokens.lengths - lengths) // 2, lengths)
    cues = _count_cues(sample)
    words = cues.words
    if not texts:
        return words, cues.are_outnumbered | cues.lack_grammar
    foreign = np.zeros(len(words), np.bool_)
    for row in _doubtful(sample, cues).tolist():
        foreign[row] = prose.is_foreign(texts[row])
    if sample is not tokens:
        partly_read = np.flatnonzero((words < _LONG_TEXT_WORDS) & (tokens.lengths > _SAMPLE))
        if partly_read.size:
            whole = _rows(tokens, partly_read)
            words[partly_read] = whole.count(_COUNT_BY_INITIAL.take(whole.initials) > 0)
    return words, foreign


def _doubtful(tokens: Tokens, cues: _Cues) -> NDArray[np.intp]:
    rows = np.flatnonzero(~cues.are_plainly_english)
    if not rows.size:
        return rows
    rest = _rows(tokens, rows)
    known = rest.count((_known_words().ids(rest.hashes) > 0) & (rest.initials < _FIRST_NON_ASCII))
    return rows[known < _PLAIN_SHARE_OF_KNOWN_WORDS * cues.words[rows]]


def _rows(tokens: Tokens, rows: NDArray[np.intp]) -> Tokens:
    return tokens.part(tokens.starts[rows], tokens.lengths[rows])


def _count_cues(sample: Tokens) -> _Cues:
    """Each count has a byte of one number, so that a single sum gives all four."""
    vocabulary, count_by_id = _cue_counts()
    counts = count_by_id.take(vocabulary.ids(sample.hashes))
    counts += _COUNT_BY_INITIAL.take(sample.initials)
    sums = np.add.reduceat(counts, sample.starts, dtype=_COUNTS)
    words, english, foreign, other_script = sums.view(np.uint8).reshape(-1, 4).T.astype(np.int32)
    return _Cues(words, english, foreign + other_script, other_script)
