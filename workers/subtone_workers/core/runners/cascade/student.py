"""The fast tier: an LSTM over a text's first words, beside the sum and the maximum of all its words' vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.runners.cascade.arrays import arrays_from_file, arrays_to_file
from subtone_workers.core.runners.graph import open_session
from subtone_workers.core.runners.scores import Floats
from subtone_workers.core.text.batch import groups_of_similar_length, pad
from subtone_workers.core.text.hash_index import UNKNOWN, HashIndex
from subtone_workers.core.text.words import Rows, Words

STUDENT_GRAPH = "student.onnx"
STUDENT_VOCABULARY = "student.npz"
NGRAM_SIZES: Sequence[int] = (2, 3, 4)
MOST_WORDS = 1000
"""The student reads no further. Sums over this many words are exact in 32-bit floats."""

Ids = NDArray[np.int32]


@dataclass(frozen=True)
class StudentVocabulary:
    words: HashIndex
    pairs: HashIndex
    ngrams: HashIndex

    def ngram_ids(self, words: Words, word_rows: Rows) -> Ids:
        """Return a row of ids for each of these words, filled up with zeros."""
        ngrams = words.ngrams(word_rows, NGRAM_SIZES)
        counts = np.bincount(ngrams.owners, minlength=len(word_rows))
        return pad(self.ngrams.ids(ngrams.hashes), counts.cumsum() - counts, counts)

    def to_file(self) -> bytes:
        indexes = {"words": self.words, "pairs": self.pairs, "ngrams": self.ngrams}
        return arrays_to_file({name: index.to_array() for name, index in indexes.items()})

    @classmethod
    def from_file(cls, content: bytes) -> Self:
        return cls(**{name: HashIndex.from_array(stored) for name, stored in arrays_from_file(content).items()})


class StudentAnswers(NamedTuple):
    logits: Floats
    is_unreadable: NDArray[np.bool_]
    """Not one word or n-gram of the text is known, so its logits say only which label needs the least evidence."""


class Student:
    """A known word's vector already holds those of its character n-grams, so only new words cost their look-ups."""

    def __init__(self, graph: bytes, vocabulary: bytes) -> None:
        self._session = open_session(graph)
        self._vocabulary = StudentVocabulary.from_file(vocabulary)

    def logits(self, words: Words) -> Floats:
        return self.answer(words).logits

    def answer(self, words: Words) -> StudentAnswers:
        word_ids = self._vocabulary.words.ids(words.hashes)
        pair_ids = self._vocabulary.pairs.ids(words.with_word_before(words.hashes))
        is_new = word_ids == UNKNOWN
        # Counted from 1, so that padding and known words are 0.
        new_word_places = (np.arange(1, len(word_ids) + 1) * is_new).astype(np.int32)
        lengths = np.minimum(words.lengths, MOST_WORDS)

        groups = groups_of_similar_length(np.maximum(1, lengths))
        logits_by_group = []
        is_unreadable = np.zeros(len(lengths), np.bool_)
        for rows in groups:
            starts = words.starts[rows]
            inputs = self._new_word_inputs(words, pad(new_word_places, starts, lengths[rows]))
            inputs["words"] = pad(word_ids, starts, lengths[rows])
            inputs["pairs"] = pad(pair_ids, starts, lengths[rows])
            inputs["lengths"] = np.maximum(1, lengths[rows]).astype(np.int32)
            (logits,) = self._session.run(["logits"], inputs)
            logits_by_group.append(logits)
            is_unreadable[rows[_unreadable_rows(inputs)]] = True
        in_given_order = np.concatenate(groups).argsort()
        return StudentAnswers(np.concatenate(logits_by_group, dtype=np.float64)[in_given_order], is_unreadable)

    def _new_word_inputs(self, words: Words, places: Ids) -> dict[str, Ids]:
        """`ngrams` has an empty row and then one for each new word, and `new_words` says which row each word takes."""
        is_new = places > 0
        ngram_ids = self._vocabulary.ngram_ids(words, places[is_new].astype(np.intp) - 1)
        new_words = np.zeros_like(places)
        new_words[is_new] = np.arange(1, len(ngram_ids) + 1)
        empty_row = np.zeros((1, ngram_ids.shape[1]), np.int32)
        return {"new_words": new_words, "ngrams": np.concatenate([empty_row, ngram_ids])}


def _unreadable_rows(inputs: dict[str, Ids]) -> Rows:
    rows = np.flatnonzero(~inputs["words"].any(axis=1))
    ngram_ids = inputs["ngrams"][inputs["new_words"][rows]]
    return rows[~ngram_ids.any(axis=(1, 2))]
