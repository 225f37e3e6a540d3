"""Finds the terms that mark a systematic error, among texts to which the model gave one answer."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta, binom

from subtone_training.data.terms import Matrix, document_counts

_FEWEST_CORRECTIONS = 5
_CHANCE = 1e-3
_CHANCE_ONCE_CHOSEN = 0.01
_PURITY = 0.9
_MOST_TERMS = 500
_ERROR_RATE = 0.6


class Patterns:
    """`confirmed` holds the terms of the texts for which feedback gave the same answer."""

    def __init__(self, terms: Matrix, is_corrected: NDArray[np.bool_], confirmed: Matrix) -> None:
        self._is_corrected = is_corrected
        texts = document_counts(terms)
        corrected = document_counts(terms[is_corrected])
        is_pure = corrected >= _PURITY * (corrected + document_counts(confirmed))
        candidates = np.flatnonzero(is_pure & (corrected >= _FEWEST_CORRECTIONS))
        chances = _chance(corrected[candidates], texts[candidates], is_corrected)
        clearest = chances.argsort(kind="stable")[: min(_MOST_TERMS, (chances < _CHANCE).sum())]

        self.covered = np.zeros(len(is_corrected), bool)
        self._rows_by_term: list[NDArray[np.intp]] = []
        for column in terms[:, candidates[clearest]].T.tocsr():
            # A term that only keeps company with a clearer one explains nothing more.
            rest = column.indices[~self.covered[column.indices]]
            if (
                _chance(is_corrected[rest].sum(), np.asarray(len(rest)), is_corrected[~self.covered])
                < _CHANCE_ONCE_CHOSEN
            ):
                self._rows_by_term.append(column.indices)
                self.covered[rest] = True

    def mostly_wrong(self, share_of_errors_corrected: float, weight_of_others: float) -> NDArray[np.bool_]:
        """Mark the texts with a term on which the answer is more often wrong than right."""
        corrected = np.array([self._is_corrected[rows].sum() for rows in self._rows_by_term])
        others = weight_of_others * (np.array([len(rows) for rows in self._rows_by_term]) - corrected + 1)
        # No term's texts can be corrected more often than errors are.
        share = np.max(beta.ppf(_CHANCE, corrected, others), initial=share_of_errors_corrected)
        is_marked = np.zeros(len(self._is_corrected), bool)
        for rows, rate in zip(self._rows_by_term, corrected / (corrected + others), strict=True):
            is_marked[rows] |= rate >= _ERROR_RATE * share
        return is_marked


def _chance(
    corrected: NDArray[np.intp], texts: NDArray[np.intp], is_corrected: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return the chance of so many corrections among a term's texts, at the rate of the other texts."""
    rate_without = (is_corrected.sum() - corrected + 1) / (len(is_corrected) - texts + 1)
    return np.asarray(binom.sf(corrected - 1, texts, rate_without))
