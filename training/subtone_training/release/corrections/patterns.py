"""Finds the terms that mark a systematic error, among texts to which the model gave one label."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta, binom

from subtone_training.data.terms import Matrix, document_counts
from subtone_training.evaluation.metrics import Floats, Mask

Indices = NDArray[np.intp]
Counts = NDArray[np.intp]

_MIN_CORRECTIONS = 5
_SIGNIFICANCE = 1e-3
_SIGNIFICANCE_AMONG_UNCOVERED = 0.01
_MIN_PURITY = 0.9
_MAX_TERMS = 500
_MOSTLY_WRONG = 0.6


class ErrorPatterns:
    """The terms whose texts users correct far more often than the others."""

    def __init__(self, terms: Matrix, is_corrected: Mask, confirmed_terms: Matrix) -> None:
        """`confirmed_terms` are those of the texts for which feedback gave this same label."""
        self._is_corrected = is_corrected
        self._rows_by_term: list[Indices] = []
        self.is_covered = np.zeros(len(is_corrected), bool)
        """Which texts have one of the terms."""

        candidates = _significant_terms(terms, is_corrected, confirmed_terms)
        for column in terms[:, candidates].T.tocsr():
            rows = column.indices
            # A term that only keeps company with a clearer one explains nothing more.
            uncovered = rows[~self.is_covered[rows]]
            corrections = is_corrected[uncovered].sum()
            p_value = _p_value(corrections, np.asarray(len(uncovered)), is_corrected[~self.is_covered])
            if p_value < _SIGNIFICANCE_AMONG_UNCOVERED:
                self._rows_by_term.append(rows)
                self.is_covered[uncovered] = True

    def mostly_wrong(self, share_of_errors_corrected: float, weight_of_uncorrected: float) -> Mask:
        """Mark the texts with a term on which the label is more often wrong than right."""
        text_counts = np.array([len(rows) for rows in self._rows_by_term])
        corrected = np.array([self._is_corrected[rows].sum() for rows in self._rows_by_term])
        uncorrected = weight_of_uncorrected * (text_counts - corrected + 1)
        correction_rates = corrected / (corrected + uncorrected)
        # No term's texts can be corrected more often than errors are.
        lowest_likely_rates = beta.ppf(_SIGNIFICANCE, corrected, uncorrected)
        share_corrected = np.max(lowest_likely_rates, initial=share_of_errors_corrected)

        is_marked = np.zeros(len(self._is_corrected), bool)
        for rows, rate in zip(self._rows_by_term, correction_rates, strict=True):
            is_marked[rows] |= rate >= _MOSTLY_WRONG * share_corrected
        return is_marked


def _significant_terms(terms: Matrix, is_corrected: Mask, confirmed_terms: Matrix) -> Indices:
    """Return the terms that go with corrections and seldom with confirmations, the clearest first."""
    text_counts = document_counts(terms)
    corrected = document_counts(terms[is_corrected])
    is_pure = corrected >= _MIN_PURITY * (corrected + document_counts(confirmed_terms))
    candidates = np.flatnonzero(is_pure & (corrected >= _MIN_CORRECTIONS))
    p_values = _p_value(corrected[candidates], text_counts[candidates], is_corrected)
    count = min(_MAX_TERMS, (p_values < _SIGNIFICANCE).sum())
    return candidates[p_values.argsort(kind="stable")[:count]]


def _p_value(corrected: Counts, text_counts: Counts, is_corrected: Mask) -> Floats:
    """Return the chance of so many corrections among a term's texts, at the rate of the other texts."""
    rate_elsewhere = (is_corrected.sum() - corrected + 1) / (len(is_corrected) - text_counts + 1)
    return np.asarray(binom.sf(corrected - 1, text_counts, rate_elsewhere))
