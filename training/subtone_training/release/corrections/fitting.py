"""Fits term weights to add to a model's logits. The penalty pulls toward the model as it is, and not toward chance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.preprocessing import normalize

from subtone_training.data.terms import TERMS, Matrix, TfIdf
from subtone_training.evaluation.metrics import Floats
from subtone_training.recipes.networks.adjusted_graph import TermWeights
from subtone_training.release.corrections.evidence import Evidence, Mask, Observations

_FOLDS = 5
_PENALTIES = (3, 1, 0.3, 0.1, 0.03, 0.01)
_STEPS = 60
_Z_OF_CHANCE = 3
_MOST_EMPHASIS = 6
_MOST_WEIGHTS = 1_000_000


@dataclass(frozen=True)
class Adjustment:
    weights: TermWeights
    held_out_logits: Floats
    """For each text, from weights that were fitted without it and its near-copies."""


def shift(terms: Matrix, weights: TermWeights) -> Floats:
    return np.asarray(normalize(terms) @ weights, np.float64)


def log_loss(logits: Floats, targets: Floats) -> Floats:
    return np.asarray(-(targets * log_softmax(logits, axis=1)).sum(axis=1))


def fit_adjustment(rows: Observations, evidence: Evidence, copy_groups: NDArray[np.intp], seed: int) -> Adjustment:
    """Loosen the penalty for as long as that helps on held-out texts."""
    labels = rows.logits.shape[1]
    tf_idf = TfIdf.fit(rows.terms, min_documents=2)
    commonest = np.sort(tf_idf.idf.argsort(kind="stable")[: _MOST_WEIGHTS // labels])
    columns = tf_idf.columns[commonest]
    scales = tf_idf.idf[commonest] / tf_idf.idf.mean()
    features = normalize(rows.terms)[:, columns].multiply(scales).tocsr().astype(np.float64)
    folds = np.random.default_rng(seed).permutation(copy_groups.max() + 1)[copy_groups] % _FOLDS

    def prepare(taught: Mask) -> _Problem:
        return _Problem(features, rows.logits, evidence.targets, evidence.weights * taught)

    problems = [prepare(folds != fold) for fold in range(_FOLDS)]
    by_fold = [np.zeros((len(columns), labels))] * _FOLDS
    best_loss = np.inf
    for penalty in _PENALTIES:
        by_fold = [problem.solve(penalty, start) for problem, start in zip(problems, by_fold, strict=True)]
        logits = rows.logits.copy()
        for fold, fitted in enumerate(by_fold):
            logits[folds == fold] += features[folds == fold] @ fitted
        loss = float((evidence.weights * ~rows.is_seen) @ log_loss(logits, evidence.truth))
        if loss >= best_loss:
            break
        best_loss = loss
        best_penalty = penalty
        best_logits = logits

    fitted = prepare(np.ones(len(folds), bool)).solve(best_penalty, np.mean(by_fold, axis=0))
    weights = np.zeros((TERMS, labels), np.float32)
    weights[columns] = (fitted - fitted.mean(axis=1, keepdims=True)) * scales[:, None]
    return Adjustment(weights, best_logits)


class _Problem:
    """A weighted logistic regression on top of given logits."""

    def __init__(self, features: Matrix, offsets: Floats, targets: Floats, weights: Floats) -> None:
        self._features = features
        self._offsets = offsets
        self._targets = targets
        self._weights = weights[:, None]
        self._emphasis = self._find_emphasis()

    def solve(self, penalty: float, start: Floats) -> Floats:
        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            term_weights = flat.reshape(start.shape) * self._emphasis
            log_scores = log_softmax(self._offsets + self._features @ term_weights, axis=1)
            loss = penalty / 2 * (flat @ flat) - (self._weights * self._targets * log_scores).sum()
            gradient = self._features.T @ (self._weights * (np.exp(log_scores) - self._targets))
            return float(loss), penalty * flat + (gradient * self._emphasis).ravel()

        options = {"maxiter": _STEPS, "maxcor": 5, "ftol": 1e-6}
        found = minimize(
            loss_and_gradient, (start / self._emphasis).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return np.asarray(found.x.reshape(start.shape) * self._emphasis)

    def _find_emphasis(self) -> Floats:
        """Penalize less the terms that clearly go with errors, so that a mend does not spread to the words around."""
        errors = self._targets - softmax(self._offsets, axis=1)
        errors = self._weights * (errors - (self._weights * errors).sum(axis=0) / self._weights.sum())
        has_term = self._features.sign()
        z_scores = np.abs(has_term.T @ errors) / np.sqrt(has_term.T @ errors**2 + 1)
        return np.asarray(np.clip(1 + z_scores.max(axis=1, keepdims=True) - _Z_OF_CHANCE, 1, _MOST_EMPHASIS))
