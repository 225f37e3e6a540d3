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
_PADDING_WORTH_A_CALL = 384
"""Words. The graph spends about as long on these as on starting a run."""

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
        # Words are counted from 1 here, so that place 0 is padding.
        ids = np.zeros((2, len(words.hashes) + 1), np.int32)
        ids[0, 1:] = self._vocabulary.words.ids(words.hashes)
        ids[1, 1:] = self._vocabulary.pairs.ids(words.with_word_before(words.hashes))
        places = np.arange(1, len(words.hashes) + 1)
        lengths = np.minimum(words.lengths, MOST_WORDS)
        graph_lengths = np.maximum(1, lengths)

        groups = groups_of_similar_length(graph_lengths, _PADDING_WORTH_A_CALL)
        logits_by_group = []
        is_unreadable = np.zeros(len(lengths), np.bool_)
        for rows in groups:
            inputs = self._word_inputs(words, ids, pad(places, words.starts[rows], lengths[rows]))
            inputs["lengths"] = graph_lengths[rows].astype(np.int32)
            (logits,) = self._session.run(["logits"], inputs)
            logits_by_group.append(logits)
            # A text whose first word is known is readable.
            if np.count_nonzero(inputs["words"][:, 0]) < len(rows):
                is_unreadable[rows] = _are_unreadable(inputs)
        in_given_order = np.concatenate(groups).argsort()
        logits = np.concatenate(logits_by_group, dtype=np.float64).take(in_given_order, axis=0)
        return StudentAnswers(logits, is_unreadable)

    def _word_inputs(self, words: Words, ids: Ids, places: Rows) -> dict[str, Ids]:
        """`ngrams` has an empty row and then one for each new word, and `new_words` says which row each word takes."""
        padded_ids = ids.take(places, axis=1)
        word_ids = padded_ids[0]
        new_words = np.zeros(places.shape, np.int32)
        ngrams = np.zeros((1, 1), np.int32)
        has_new_words = np.count_nonzero(word_ids) < np.count_nonzero(places)
        if has_new_words:
            is_new = (word_ids == UNKNOWN) & (places > 0)
            ngram_ids = self._vocabulary.ngram_ids(words, places[is_new] - 1)
            new_words[is_new] = np.arange(1, len(ngram_ids) + 1)
            ngrams = np.concatenate([np.zeros((1, ngram_ids.shape[1]), np.int32), ngram_ids])
        return {"words": word_ids, "pairs": padded_ids[1], "new_words": new_words, "ngrams": ngrams}


def _are_unreadable(inputs: dict[str, Ids]) -> NDArray[np.bool_]:
    has_known_ngram = inputs["ngrams"].any(axis=1)
    is_known = (inputs["words"] != UNKNOWN) | has_known_ngram.take(inputs["new_words"])
    return np.asarray(~is_known.any(axis=1))
