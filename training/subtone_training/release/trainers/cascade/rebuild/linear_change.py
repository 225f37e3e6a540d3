"""Adds terms and weights to a teacher's linear model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from subtone_training.data.terms import Matrix
from subtone_training.recipes.cascade.linear import fit_weighting, term_matrix
from subtone_workers.core.runners.cascade.linear import SparseLinear, TermWeighting
from subtone_workers.core.runners.scores import Floats
from subtone_workers.core.text.hash_index import UNKNOWN, HashIndex

_FEWEST_TEXTS_WITH_A_TERM = 2
_TEXTS_FOR_IDF = 4000
_TEXTS_AT_ONCE = 2000
_SMALLEST_CHANGE = 0.01
_MOST_WEIGHTS = 6_000_000


class WidenedLinear(NamedTuple):
    model: SparseLinear
    """Its new terms have no weights yet, but they count toward a text's length."""
    changed_terms: NDArray[np.int32]
    """The ids of the terms whose weights may change."""

    def term_features(self, texts: Sequence[str]) -> Matrix:
        parts = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            matrix = term_matrix(texts[start : start + _TEXTS_AT_ONCE], self.model.weighting)
            parts.append(matrix[:, self.changed_terms].astype(np.float32))
        return sparse.vstack(parts, "csr")

    def plus(self, weights: Floats, bias: Floats) -> SparseLinear:
        """`weights` has a row for each changed term."""
        model = self.model
        shape = (len(model.weighting.index), len(model.bias))
        rows, labels = np.nonzero(np.abs(weights) >= _SMALLEST_CHANGE)
        change = sparse.csr_matrix((weights[rows, labels], (self.changed_terms[rows], labels)), shape)
        total = sparse.csr_matrix((model.weights, model.labels, model.offsets), shape) + change
        if total.nnz > _MOST_WEIGHTS:
            sizes = np.abs(total.data)
            total.data[sizes < np.partition(sizes, -_MOST_WEIGHTS)[-_MOST_WEIGHTS]] = 0
            total.eliminate_zeros()
        return SparseLinear(
            model.weighting,
            offsets=total.indptr.astype(np.int32),
            labels=total.indices.astype(np.int16),
            weights=total.data.astype(np.float32),
            bias=(model.bias + bias).astype(np.float32),
        )


def widen(
    linear: SparseLinear | None, label_count: int, feedback_texts: Sequence[str], all_texts: Sequence[str], limit: int
) -> WidenedLinear:
    """Choose up to `limit` terms of the feedback, and add those that the model lacks. It may lack them all."""
    model = linear or _empty_model(label_count)
    candidates = fit_weighting(feedback_texts)
    counts_in_feedback = _text_counts(feedback_texts, candidates)
    some_texts = all_texts[:: 1 + len(all_texts) // _TEXTS_FOR_IDF]
    idf = 1 + np.log((1 + len(some_texts)) / (1 + _text_counts(some_texts, candidates)))
    chosen = np.argsort(-counts_in_feedback * (idf - 1), kind="stable")
    chosen = chosen[counts_in_feedback[chosen] >= _FEWEST_TEXTS_WITH_A_TERM][:limit]
    hashes = candidates.index.hashes[chosen]

    old_index = model.weighting.index
    is_new = old_index.ids(hashes) == UNKNOWN
    all_hashes = np.concatenate([old_index.hashes, hashes[is_new]])
    # The old terms come first, in slots that are no coarser, so each keeps its id.
    index = HashIndex(all_hashes, max(old_index.slot_bits, HashIndex(all_hashes).slot_bits))
    all_idf = np.concatenate([model.weighting.idf[1:], idf[chosen][is_new]])
    weighting = TermWeighting(index, np.concatenate([[0], all_idf[index.kept_rows]]).astype(np.float32))
    offsets = np.pad(model.offsets, (0, len(index) - len(old_index)), mode="edge")
    ids = index.ids(hashes)
    return WidenedLinear(replace(model, weighting=weighting, offsets=offsets), ids[ids != UNKNOWN])


def _text_counts(texts: Sequence[str], weighting: TermWeighting) -> NDArray[np.intp]:
    """Return how many texts have each of the index's hashes."""
    return np.bincount(term_matrix(texts, weighting).indices, minlength=len(weighting.index))[1:]


def _empty_model(label_count: int) -> SparseLinear:
    return SparseLinear(
        TermWeighting(HashIndex(np.zeros(0, np.uint64)), idf=np.zeros(1, np.float32)),
        offsets=np.zeros(2, np.int32),
        labels=np.zeros(0, np.int16),
        weights=np.zeros(0, np.float32),
        bias=np.zeros(label_count, np.float32),
    )
