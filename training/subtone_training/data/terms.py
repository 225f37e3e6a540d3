"""The serving code's terms as a sparse matrix, and linear models over them."""

from collections.abc import Sequence
from dataclasses import dataclass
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
    parts = []
    for block in blocks(events):
        batch = block.tokenized(reading)
        groups = []
        for terms in batch.terms:
            present = terms != 0
            ends = np.concatenate([[0], present.sum(axis=1).cumsum()])
            groups.append(sparse.csr_matrix((np.ones(ends[-1], np.float32), terms[present], ends), (len(terms), TERMS)))
        parts.append(sparse.vstack(groups, "csr")[np.concatenate(batch.groups).argsort()])
    return sparse.vstack(parts, "csr")


def document_counts(matrix: Matrix) -> NDArray[np.intp]:
    return np.bincount(matrix.indices, minlength=TERMS)


@dataclass(frozen=True)
class TfIdf:
    """Binary TF-IDF over the terms in `columns`, with rows of length one."""

    columns: NDArray[np.intp]
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, matrix: Matrix, min_documents: int) -> Self:
        counts = document_counts(matrix)
        columns = np.flatnonzero(counts >= min(min_documents, counts.max()))
        return cls(columns, (1 + np.log((1 + matrix.shape[0]) / (1 + counts[columns]))).astype(np.float32))

    def transform(self, matrix: Matrix) -> Matrix:
        weighted = matrix[:, self.columns]
        weighted.data *= self.idf[weighted.indices]
        return normalize(weighted, copy=False)


@dataclass(frozen=True)
class LinearPath:
    """Logits from all of a text's terms. `weights` has a row per column of the features, and a column per label.

    Each row adds up to zero.
    """

    features: TfIdf
    weights: NDArray[np.float64]
    bias: NDArray[np.float64]

    def logits(self, matrix: Matrix) -> NDArray[np.float64]:
        return np.asarray(self.features.transform(matrix) @ self.weights + self.bias)

    def ignoring(self, terms: NDArray[np.intp]) -> "LinearPath":
        return LinearPath(self.features, self.weights * ~np.isin(self.features.columns, terms)[:, None], self.bias)

    def scaled(self, factor: float) -> "LinearPath":
        return LinearPath(self.features, self.weights * factor, self.bias * factor)
