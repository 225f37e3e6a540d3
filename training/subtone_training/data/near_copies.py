"""Groups texts that are nearly the same, so that no model is scored on a copy of what it learned from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.terms import TERMS, Matrix, document_counts, term_matrix

_MIN_JACCARD = 0.5
"""The share of their words and word pairs that two near-copies have in common."""
_BOILERPLATE_SHARE = 0.4
_BANDS = 24
_HASHES_PER_BAND = 2
_PAIRS_AT_ONCE = 5000

_Pairs = NDArray[np.intp]
"""A row for each pair of texts, with their two positions."""


def near_copy_groups(events: Sequence[Event]) -> NDArray[np.intp]:
    """Return a group's number for each event. MinHash proposes pairs, so the time is linear in the texts."""
    return near_copy_groups_of(term_matrix(events, Reading()))


def near_copy_groups_of(has_term: Matrix) -> NDArray[np.intp]:
    """As `near_copy_groups`, from a matrix of the texts' words and word pairs."""
    matrix = _without_boilerplate(has_term)
    text_count = matrix.shape[0]
    candidates = _candidate_pairs(matrix)
    chunks = np.array_split(candidates, 1 + len(candidates) // _PAIRS_AT_ONCE)
    copies = np.concatenate([_similar_pairs(matrix, chunk) for chunk in chunks])

    adjacency = sparse.coo_matrix((np.ones(len(copies)), tuple(copies.T)), shape=(text_count, text_count))
    _, group_numbers = connected_components(adjacency, directed=False)
    return np.asarray(group_numbers, np.intp)


def _without_boilerplate(matrix: Matrix) -> Matrix:
    """A footer or a template that most texts have makes none of them a copy."""
    is_boilerplate = document_counts(matrix) > _BOILERPLATE_SHARE * matrix.shape[0]
    matrix.data[is_boilerplate[matrix.indices]] = 0
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def _term_counts(matrix: Matrix) -> NDArray[np.intp]:
    return np.asarray(np.diff(matrix.indptr))


def _candidate_pairs(matrix: Matrix) -> _Pairs:
    """Return the pairs whose signatures are equal in one band, and alike overall."""
    rows_with_terms = np.flatnonzero(_term_counts(matrix))
    if len(rows_with_terms) == 0:
        return np.zeros((0, 2), np.intp)

    signatures = _minhash_signatures(matrix[rows_with_terms])
    # A band's two 32-bit hashes are compared as one number.
    bands = signatures.view(np.uint64).T
    candidates = []
    for band in bands:
        pairs = _equal_neighbors(band)
        first, second = pairs.T
        agreement = (signatures[first] == signatures[second]).mean(axis=1)
        candidates.append(pairs[agreement >= _MIN_JACCARD / 2])
    distinct_pairs: _Pairs = np.unique(np.concatenate(candidates), axis=0)
    return rows_with_terms[distinct_pairs]


def _minhash_signatures(matrix: Matrix) -> NDArray[np.uint32]:
    random = np.random.default_rng(0)
    hash_count = _BANDS * _HASHES_PER_BAND
    row_starts = matrix.indptr[:-1]
    signatures = np.empty((matrix.shape[0], hash_count), np.uint32)
    for column in range(hash_count):
        term_hashes = random.integers(2**32, size=TERMS, dtype=np.uint32)
        signatures[:, column] = np.minimum.reduceat(term_hashes[matrix.indices], row_starts)
    return signatures


def _equal_neighbors(values: NDArray[np.uint64]) -> _Pairs:
    """Pair each position with the next one that has the same value."""
    order = values.argsort(kind="stable")
    neighbors = np.stack([order[:-1], order[1:]], axis=1)
    are_equal: NDArray[np.bool_] = values[order[:-1]] == values[order[1:]]
    return neighbors[are_equal]


def _similar_pairs(matrix: Matrix, pairs: _Pairs) -> _Pairs:
    first, second = pairs.T
    intersection = matrix[first].multiply(matrix[second]).getnnz(axis=1)
    union = _term_counts(matrix)[pairs].sum(axis=1) - intersection
    are_similar: NDArray[np.bool_] = intersection >= _MIN_JACCARD * union
    return pairs[are_similar]
