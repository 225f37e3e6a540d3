"""The serving code's terms as a sparse matrix, and linear models over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_workers.core.text.batch import TERM_BITS, blocks

TERMS = 2**TERM_BITS
Matrix = Any
"""A SciPy CSR matrix with a row per text and a column per term."""


def term_matrix(events: Sequence[Event], reading: Reading) -> Matrix:
    """Mark which terms each event has."""
    block_matrices = []
    for block in blocks(events):
        batch = block.tokenized(reading)
        # The tokenizer groups texts by length, so the rows must be put back in the order of the events.
        grouped = sparse.vstack([_as_sparse(padded_terms) for padded_terms in batch.terms], "csr")
        event_order = np.concatenate(batch.groups).argsort()
        block_matrices.append(grouped[event_order])
    return sparse.vstack(block_matrices, "csr")


def _as_sparse(padded_terms: NDArray[Any]) -> Matrix:
    is_term = padded_terms != 0
    columns = padded_terms[is_term]
    row_bounds = np.concatenate([[0], is_term.sum(axis=1).cumsum()])
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_matrix((ones, columns, row_bounds), shape=(len(padded_terms), TERMS))


def document_counts(matrix: Matrix) -> NDArray[np.intp]:
    """Return the number of texts that have each term."""
    return np.bincount(matrix.indices, minlength=TERMS)


@dataclass(frozen=True)
class TfIdf:
    """Binary TF-IDF over the terms in `columns`, with rows of length one."""

    columns: NDArray[np.intp]
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, matrix: Matrix, min_documents: int) -> Self:
        counts = document_counts(matrix)
        # Some terms must be left, even if all are rare.
        min_count = min(min_documents, counts.max())
        columns = np.flatnonzero(counts >= min_count)
        text_count = matrix.shape[0]
        idf = 1 + np.log((1 + text_count) / (1 + counts[columns]))
        return cls(columns, idf.astype(np.float32))

    def transform(self, matrix: Matrix) -> Matrix:
        weighted = matrix[:, self.columns]
        weighted.data *= self.idf[weighted.indices]
        return normalize(weighted, copy=False)


@dataclass(frozen=True)
class LinearPath:
    """A linear model that gives logits from all of a text's terms."""

    features: TfIdf
    weights: NDArray[np.float64]
    """A row per column of the features, and a column per label. Each row adds up to zero."""
    bias: NDArray[np.float64]

    def logits(self, matrix: Matrix) -> NDArray[np.float64]:
        return np.asarray(self.features.transform(matrix) @ self.weights + self.bias)

    def ignoring(self, terms: NDArray[np.intp]) -> Self:
        is_kept = ~np.isin(self.features.columns, terms)
        return replace(self, weights=self.weights * is_kept[:, None])

    def scaled(self, factor: float) -> Self:
        return replace(self, weights=self.weights * factor, bias=self.bias * factor)
