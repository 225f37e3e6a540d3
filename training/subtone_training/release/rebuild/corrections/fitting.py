"""Fits term weights to add to a model's logits. The penalty pulls toward the model as it is, and not toward chance."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.preprocessing import normalize

from subtone_training.data.terms import TERMS, Matrix, TfIdf
from subtone_training.evaluation.metrics import Floats
from subtone_training.recipes.networks.adjusted_graph import TermWeights
from subtone_training.release.rebuild.corrections.evidence import Evidence
from subtone_training.release.rebuild.corrections.observations import Observations

_FOLDS = 5
_PENALTIES = (3, 1, 0.3, 0.1, 0.03, 0.01)
_SOLVER_OPTIONS = {"maxiter": 60, "maxcor": 5, "ftol": 1e-6}
_Z_SCORE_BY_CHANCE = 3
_MAX_EMPHASIS = 6
_MAX_WEIGHTS = 1_000_000


@dataclass(frozen=True)
class Adjustment:
    weights: TermWeights
    held_out_logits: Floats
    """For each text, from weights that were fitted without it and its near-copies."""


class _Features(NamedTuple):
    """The commonest terms, scaled by their IDF."""

    matrix: Matrix
    columns: NDArray[np.intp]
    scales: NDArray[np.float32]


class _PenaltySearch(NamedTuple):
    penalty: float
    held_out_logits: Floats
    warm_start: Floats
    """The folds' mean weights under the last penalty that was tried."""


def logit_shift(terms: Matrix, weights: TermWeights) -> Floats:
    """Return what an adjustment adds to each text's logits."""
    return np.asarray(normalize(terms) @ weights, np.float64)


def log_loss(logits: Floats, targets: Floats) -> Floats:
    return np.asarray(-(targets * log_softmax(logits, axis=1)).sum(axis=1))


def fit_adjustment(
    observations: Observations, evidence: Evidence, copy_groups: NDArray[np.intp], seed: int
) -> Adjustment:
    """Choose the penalty by cross-validation, and then fit on every text."""
    label_count = observations.logits.shape[1]
    features = _select_features(observations.terms, _MAX_WEIGHTS // label_count)
    shuffled_groups = np.random.default_rng(seed).permutation(copy_groups.max() + 1)
    fold_of_row = shuffled_groups[copy_groups] % _FOLDS
    search = _search_penalty(features.matrix, observations, evidence, fold_of_row)

    regression = _OffsetRegression(features.matrix, observations.logits, evidence.targets, evidence.weights)
    fitted = regression.solve(search.penalty, search.warm_start)
    centered = fitted - fitted.mean(axis=1, keepdims=True)
    weights = np.zeros((TERMS, label_count), np.float32)
    weights[features.columns] = centered * features.scales[:, None]
    return Adjustment(weights, search.held_out_logits)


def _select_features(terms: Matrix, limit: int) -> _Features:
    tf_idf = TfIdf.fit(terms, min_documents=2)
    commonest = np.sort(tf_idf.idf.argsort(kind="stable")[:limit])
    columns = tf_idf.columns[commonest]
    scales = tf_idf.idf[commonest] / tf_idf.idf.mean()
    matrix = normalize(terms)[:, columns].multiply(scales)
    return _Features(matrix.tocsr().astype(np.float64), columns, scales)


def _search_penalty(
    features: Matrix, observations: Observations, evidence: Evidence, fold_of_row: NDArray[np.intp]
) -> _PenaltySearch:
    """Loosen the penalty for as long as that helps on held-out texts."""
    regressions = []
    for fold in range(_FOLDS):
        training_weights = evidence.weights * (fold_of_row != fold)
        regressions.append(_OffsetRegression(features, observations.logits, evidence.targets, training_weights))
    validation_weights = evidence.weights * ~observations.is_seen
    weights_by_fold = [np.zeros((features.shape[1], observations.logits.shape[1]))] * _FOLDS

    best_loss = np.inf
    for penalty in _PENALTIES:
        logits = observations.logits.copy()
        for fold, regression in enumerate(regressions):
            weights_by_fold[fold] = regression.solve(penalty, start=weights_by_fold[fold])
            is_held_out = fold_of_row == fold
            logits[is_held_out] += features[is_held_out] @ weights_by_fold[fold]
        loss = float(validation_weights @ log_loss(logits, evidence.truth))
        if loss >= best_loss:
            break
        best_loss = loss
        best_penalty = penalty
        best_logits = logits
    return _PenaltySearch(best_penalty, best_logits, np.mean(weights_by_fold, axis=0))


class _OffsetRegression:
    """A weighted logistic regression on top of given logits."""

    def __init__(self, features: Matrix, offsets: Floats, targets: Floats, row_weights: Floats) -> None:
        self._features = features
        self._offsets = offsets
        self._targets = targets
        self._row_weights = row_weights[:, None]
        self._emphasis = self._find_emphasis()

    def solve(self, penalty: float, start: Floats) -> Floats:
        """Return a weight for each feature and label."""

        def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
            term_weights = parameters.reshape(start.shape) * self._emphasis
            log_scores = log_softmax(self._offsets + self._features @ term_weights, axis=1)
            log_likelihood = (self._row_weights * self._targets * log_scores).sum()
            loss = penalty / 2 * (parameters @ parameters) - log_likelihood
            residuals = self._row_weights * (np.exp(log_scores) - self._targets)
            gradient = (self._features.T @ residuals) * self._emphasis
            return float(loss), penalty * parameters + gradient.ravel()

        first_parameters = (start / self._emphasis).ravel()
        solution = minimize(loss_and_gradient, first_parameters, jac=True, method="L-BFGS-B", options=_SOLVER_OPTIONS)
        return np.asarray(solution.x.reshape(start.shape) * self._emphasis)

    def _find_emphasis(self) -> Floats:
        """Penalize less the terms that clearly go with errors, so that a fix does not spread to the words around."""
        errors = self._targets - softmax(self._offsets, axis=1)
        mean_error = (self._row_weights * errors).sum(axis=0) / self._row_weights.sum()
        centered_errors = self._row_weights * (errors - mean_error)
        has_term = self._features.sign()
        z_scores = np.abs(has_term.T @ centered_errors) / np.sqrt(has_term.T @ centered_errors**2 + 1)
        emphasis = 1 + z_scores.max(axis=1, keepdims=True) - _Z_SCORE_BY_CHANCE
        return np.asarray(np.clip(emphasis, 1, _MAX_EMPHASIS))
