"""Turns the logits of held-out examples into scores that mean what they say."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from subtone_schemas.manifest import Calibration
from subtone_training.data.dataset import Dataset
from subtone_training.evaluation.metrics import Floats
from subtone_workers.core.runners.scores import calibrate


def fit_calibration(data: Dataset, logits: Floats) -> Calibration:
    """Fit a scale, and a bias per label, to the logits of held-out examples."""
    # With a few outlets, a bias would only learn the lean of those that were held out.
    with_bias = not data.has_few_outlets
    rows = np.arange(len(data))

    def loss(parameters: Floats) -> float:
        scale = np.exp(parameters[0])
        bias = parameters[1:] * with_bias
        log_scores = log_softmax(logits * scale + bias, axis=1)
        # The penalty keeps the scale finite when the held-out examples are all right.
        penalty = 0.5 * parameters @ parameters
        return float(penalty - data.weights @ log_scores[rows, data.targets])

    best = minimize(loss, np.zeros(1 + len(data.labels))).x
    return Calibration(scale=float(np.exp(best[0])), bias=tuple((best[1:] * with_bias).tolist()))


def cross_calibrated_scores(data: Dataset, logits: Floats) -> Floats:
    """Calibrate each half of the examples by the other, so that no score is fitted to its own label."""
    rows_by_label = data.targets.argsort(kind="stable")
    even_rows = rows_by_label[::2]
    odd_rows = rows_by_label[1::2]
    scores = np.empty_like(logits)
    for fit_rows, scored_rows in ((even_rows, odd_rows), (odd_rows, even_rows)):
        calibration = fit_calibration(data.take(fit_rows), logits[fit_rows])
        scores[scored_rows] = calibrate(logits[scored_rows], calibration)
    return scores


def center_between_labels(data: Dataset, logits: Floats) -> Floats:
    """Shift a fold's logits so that they lean to no label.

    Holding out one of a side's two outlets tilts that fold's model toward the other side. The final model has all the
    outlets, so the tilt says nothing about it.
    """
    label_means = [logits[data.targets == label].mean(axis=0) for label in np.unique(data.targets)]
    return np.asarray(logits - np.mean(label_means, axis=0))
