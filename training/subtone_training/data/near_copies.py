"""Groups texts that are nearly the same, so that no model is scored on a copy of what it learned from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.terms import TERMS, Matrix, document_counts, term_matrix

_SIMILARITY = 0.5
"""The share of their words and word pairs that two near-copies have in common."""
_BOILERPLATE_SHARE = 0.4
_BANDS = 24
_PAIRS_AT_ONCE = 5000


def near_copy_groups(events: Sequence[Event]) -> NDArray[np.intp]:
    """Return a group's number for each event. MinHash proposes pairs, so the time is linear in the texts."""
    matrix = term_matrix(events, Reading())
    # A footer or a template that most texts have makes none of them a copy.
    matrix.data[document_counts(matrix)[matrix.indices] > _BOILERPLATE_SHARE * len(events)] = 0
    matrix.eliminate_zeros()
    matrix.sort_indices()
    rows = np.flatnonzero(np.diff(matrix.indptr))
    pairs = rows[_likely_pairs(matrix[rows])] if len(rows) else np.zeros((0, 2), np.intp)
    parts = np.array_split(pairs, 1 + len(pairs) // _PAIRS_AT_ONCE)
    copies = np.concatenate([part[_are_similar(matrix, part)] for part in parts])
    links = sparse.coo_matrix((np.ones(len(copies)), tuple(copies.T)), (len(events), len(events)))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)


def _likely_pairs(matrix: Matrix) -> NDArray[np.intp]:
    random = np.random.default_rng(0)
    signatures = np.empty((matrix.shape[0], 2 * _BANDS), np.uint32)
    for column in range(2 * _BANDS):
        ranks = random.integers(2**32, size=TERMS, dtype=np.uint32)
        signatures[:, column] = np.minimum.reduceat(ranks[matrix.indices], matrix.indptr[:-1])
    found = []
    for band in signatures.view(np.uint64).T:
        order = band.argsort(kind="stable")
        neighbors = np.stack([order[:-1], order[1:]], axis=1)
        pairs = neighbors[band[order[:-1]] == band[order[1:]]]
        agreement = (signatures[pairs[:, 0]] == signatures[pairs[:, 1]]).mean(axis=1)
        found.append(pairs[agreement >= _SIMILARITY / 2])
    return np.unique(np.concatenate(found), axis=0)


def _are_similar(matrix: Matrix, pairs: NDArray[np.intp]) -> NDArray[np.bool_]:
    shared = matrix[pairs[:, 0]].multiply(matrix[pairs[:, 1]]).getnnz(axis=1)
    together = np.diff(matrix.indptr)[pairs].sum(axis=1) - shared
    return np.asarray(shared >= _SIMILARITY * together)
