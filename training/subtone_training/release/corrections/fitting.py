"""Fits a change to a model's logits. The penalty pulls toward the model as it is, and not toward chance."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from subtone_training.data.tagged_texts import Rows
from subtone_training.data.terms import Matrix
from subtone_training.evaluation.metrics import Floats
from subtone_training.release.corrections.evidence import Evidence
from subtone_training.release.corrections.observations import Observations
from subtone_workers.core.runners.cascade.decisions import probabilities_of

_SOLVER_OPTIONS = {"maxcor": 5, "ftol": 1e-6}
_Z_SCORE_BY_CHANCE = 3
_MAX_EMPHASIS = 6


class Search(NamedTuple):
    """How much work goes into choosing the penalty."""

    folds: int
    penalties: tuple[float, ...]
    """The strongest first."""
    steps: int

    def folds_of(self, copy_groups: NDArray[np.intp], seed: int) -> NDArray[np.intp]:
        """Return each text's fold. Near-copies share one."""
        shuffled_groups = np.random.default_rng(seed).permutation(copy_groups.max() + 1)
        return np.asarray(shuffled_groups[copy_groups] % self.folds)


class Features(NamedTuple):
    """A row per text. Weights have a row for each column of `terms`, and then for each of `dense`."""

    terms: Matrix
    dense: NDArray[Any]
    offsets: Floats
    """The logits before any change."""

    def take(self, rows: Rows) -> "Features":
        return Features(self.terms[rows], self.dense[rows], self.offsets[rows])

    def logits(self, weights: Floats) -> Floats:
        term_weights, dense_weights = np.split(weights.astype(self.dense.dtype), [self.terms.shape[1]])
        return np.asarray(self.offsets + self.terms @ term_weights + self.dense @ dense_weights)

    def gradient(self, residuals: Floats) -> Floats:
        residuals = residuals.astype(self.dense.dtype)
        return np.vstack([self.terms.T @ residuals, self.dense.T @ residuals])


class Change(NamedTuple):
    weights: Floats
    held_out_logits: Floats
    """For each text, from weights that were fitted without it and its near-copies."""


def log_loss(logits: Floats, targets: Floats, is_multi_label: bool) -> Floats:
    if is_multi_label:
        return np.asarray((np.logaddexp(0, logits) - targets * logits).sum(axis=1))
    return np.asarray(-(targets * log_softmax(logits, axis=1)).sum(axis=1))


def fit_change(
    features: Features, observations: Observations, evidence: Evidence, fold_of_row: NDArray[np.intp], search: Search
) -> Change:
    """Loosen the penalty for as long as that helps on held-out texts, and then fit on every text."""
    is_multi_label = observations.is_multi_label
    has_weight = evidence.weights > 0

    def regression_on(is_used: NDArray[np.bool_]) -> _OffsetRegression:
        rows = np.flatnonzero(is_used)
        return _OffsetRegression(features.take(rows), evidence.targets[rows], evidence.weights[rows], is_multi_label)

    validation_weights = evidence.weights * ~observations.is_seen
    feature_count = features.terms.shape[1] + features.dense.shape[1]
    weights_by_fold = [np.zeros((feature_count, features.offsets.shape[1]))] * search.folds
    best_loss = np.inf
    for penalty in search.penalties:
        logits = features.offsets.copy()
        for fold in range(search.folds):
            regression = regression_on(has_weight & (fold_of_row != fold))
            weights_by_fold[fold] = regression.solve(penalty, weights_by_fold[fold], search.steps)
            held_out_rows = np.flatnonzero(fold_of_row == fold)
            logits[held_out_rows] = features.take(held_out_rows).logits(weights_by_fold[fold])
        loss = float(validation_weights @ log_loss(logits, evidence.truth, is_multi_label))
        if loss >= best_loss:
            break
        best_loss = loss
        best_penalty = penalty
        best_logits = logits
    weights = regression_on(has_weight).solve(best_penalty, np.mean(weights_by_fold, axis=0), search.steps)
    return Change(weights, best_logits)


class _OffsetRegression:
    """A weighted logistic regression on top of given logits."""

    def __init__(self, features: Features, targets: Floats, row_weights: Floats, is_multi_label: bool) -> None:
        self._features = features
        self._targets = targets
        self._row_weights = row_weights[:, None]
        self._is_multi_label = is_multi_label

    def solve(self, penalty: float, start: Floats, steps: int) -> Floats:
        """Return a weight for each feature and label."""
        if not len(self._targets):
            return start
        emphasis = self._find_emphasis()

        def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
            logits = self._features.logits(parameters.reshape(start.shape) * emphasis)
            losses = log_loss(logits, self._targets, self._is_multi_label)
            loss = penalty / 2 * (parameters @ parameters) + losses @ self._row_weights[:, 0]
            residuals = self._row_weights * (probabilities_of(logits, self._is_multi_label) - self._targets)
            gradient = self._features.gradient(residuals) * emphasis
            return float(loss), penalty * parameters + gradient.ravel()

        options = _SOLVER_OPTIONS | {"maxiter": steps}
        solution = minimize(loss_and_gradient, (start / emphasis).ravel(), jac=True, method="L-BFGS-B", options=options)
        return np.asarray(solution.x.reshape(start.shape) * emphasis)

    def _find_emphasis(self) -> Floats:
        """Penalize less the terms that clearly go with errors, so that a fix does not spread to the words around."""
        errors = self._targets - probabilities_of(self._features.offsets, self._is_multi_label)
        mean_error = (self._row_weights * errors).sum(axis=0) / self._row_weights.sum()
        centered_errors = self._row_weights * (errors - mean_error)
        has_term = self._features.terms.sign()
        z_scores = np.abs(has_term.T @ centered_errors) / np.sqrt(has_term.T @ centered_errors**2 + 1)
        emphasis = 1 + z_scores.max(axis=1, keepdims=True) - _Z_SCORE_BY_CHANCE
        return np.vstack([np.clip(emphasis, 1, _MAX_EMPHASIS), np.ones((self._features.dense.shape[1], 1))])
