"""A sparse linear model over a text's words, word pairs and character n-grams."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.runners.cascade.arrays import Arrays, arrays_from_file, arrays_to_file
from subtone_workers.core.runners.scores import Floats
from subtone_workers.core.text.hash_index import UNKNOWN, Hashes, HashIndex
from subtone_workers.core.text.words import Rows, Words, places_in_runs

_NGRAM_SIZES = (2, 3, 4, 5)
_WORDS_WITH_NGRAMS = 40
"""Only a text's first words give n-grams. In a long text the words say enough, and the n-grams would drown them."""
_TEXTS_AT_ONCE = 64


class Terms(NamedTuple):
    hashes: Hashes
    texts: Rows


class TermWeights(NamedTuple):
    """A sparse matrix with a row for each text, in order of row and term."""

    texts: Rows
    terms: Rows
    values: Floats


def terms_of(words: Words) -> Terms:
    """Return every term as often as it occurs, with the number of its text."""
    text_by_word = np.repeat(np.arange(len(words.lengths)), words.lengths)
    pairs = words.with_word_before(words.hashes)
    triples = words.with_word_before(pairs)[words.is_unspaced]
    first_words = np.flatnonzero(places_in_runs(words.lengths) < _WORDS_WITH_NGRAMS)
    ngrams = words.ngrams(first_words, _NGRAM_SIZES)
    hashes = [words.hashes, pairs, triples, ngrams.hashes]
    texts = [text_by_word, text_by_word, text_by_word[words.is_unspaced], text_by_word[first_words[ngrams.owners]]]
    return Terms(np.concatenate(hashes), np.concatenate(texts))


@dataclass(frozen=True)
class TermWeighting:
    """Sublinear TF-IDF, with rows of length one."""

    index: HashIndex
    idf: NDArray[np.float32]
    """By id."""

    def weigh(self, words: Words) -> TermWeights:
        terms = terms_of(words)
        ids = self.index.ids(terms.hashes)
        is_known = ids != UNKNOWN
        cells, counts = np.unique(terms.texts[is_known] * len(self.index) + ids[is_known], return_counts=True)
        texts, term_ids = np.divmod(cells, len(self.index))
        values = (1 + np.log(counts)) * self.idf[term_ids]
        row_lengths = np.sqrt(np.bincount(texts, values**2))
        return TermWeights(texts, term_ids, values / row_lengths[texts])


@dataclass(frozen=True)
class SparseLinear:
    """The weights of term `t` are `weights[offsets[t]:offsets[t + 1]]`, for the labels at those places."""

    weighting: TermWeighting
    offsets: NDArray[np.int32]
    labels: NDArray[np.int16]
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]

    def logits(self, words: Words) -> Floats:
        text_count = len(words.lengths)
        found = self.weighting.weigh(words)
        logits = np.empty((text_count, len(self.bias)))
        # A common term has a weight for every label, so memory stays bounded only with few texts at a time.
        for first in range(0, text_count, _TEXTS_AT_ONCE):
            part = logits[first : first + _TEXTS_AT_ONCE]
            cells = slice(*found.texts.searchsorted([first, first + len(part)]))
            part[:] = self._sums(found.texts[cells] - first, found.terms[cells], found.values[cells], len(part))
        return logits + self.bias

    def _sums(self, texts: Rows, terms: Rows, values: Floats, text_count: int) -> Floats:
        label_count = len(self.bias)
        weight_counts = (self.offsets[terms + 1] - self.offsets[terms]).astype(np.intp)
        places = np.repeat(self.offsets[terms], weight_counts) + places_in_runs(weight_counts)
        cells = np.repeat(texts * label_count, weight_counts) + self.labels[places]
        products = np.repeat(values, weight_counts) * self.weights[places]
        sums = np.bincount(cells, products, minlength=text_count * label_count)
        return sums.astype(np.float64).reshape(text_count, label_count)

    def to_file(self) -> bytes:
        arrays: Arrays = {
            "terms": self.weighting.index.to_array(),
            "idf": self.weighting.idf,
            "offsets": self.offsets,
            "labels": self.labels,
            "weights": self.weights,
            "bias": self.bias,
        }
        return arrays_to_file(arrays)

    @classmethod
    def from_file(cls, content: bytes) -> Self:
        arrays = arrays_from_file(content)
        weighting = TermWeighting(HashIndex.from_array(arrays["terms"]), arrays["idf"])
        return cls(weighting, arrays["offsets"], arrays["labels"], arrays["weights"], arrays["bias"])
