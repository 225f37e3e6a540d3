"""Measures and calibrates scores."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import f1_score, recall_score

from subtone_schemas.manifest import Calibration
from subtone_training.data.dataset import Dataset

Floats = NDArray[np.float64]
Targets = NDArray[np.intp]
_CALIBRATION_BINS = 10
_RESAMPLES = 300


def auc(targets: Targets, scores: Floats) -> float:
    """The ROC AUC; with over two labels, the mean of each present label's against the rest."""
    present = np.unique(targets)
    labels = present[1:] if len(present) == scores.shape[1] == 2 else present
    return float(np.mean([_auc_of_label(targets == label, scores[:, label]) for label in labels]))


def _auc_of_label(has_label: NDArray[np.bool_], scores: Floats) -> float:
    """From ranks, since scikit-learn's checks cost more than the sum in each of many bootstrap samples."""
    ordered = np.sort(scores[~has_label])
    ours = scores[has_label]
    beaten = (ordered.searchsorted(ours, "left") + ordered.searchsorted(ours, "right")) / 2
    return float(beaten.mean() / len(ordered)) if len(ordered) else float("nan")


def calibration_error(targets: Targets, scores: Floats, weights: Floats) -> float:
    """The expected gap between the top score and its accuracy, over ten bins of equal width."""
    confidence = scores.max(axis=1)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, weights * (confidence - (scores.argmax(axis=1) == targets)))
    return float(np.abs(gaps).sum() / weights.sum())


def resamples(targets: Targets) -> list[NDArray[np.intp]]:
    """Return bootstrap samples of the rows, drawn within each label."""
    random = np.random.default_rng(0)
    by_label = [np.flatnonzero(targets == label) for label in np.unique(targets)]
    return [np.concatenate([random.choice(rows, len(rows)) for rows in by_label]) for _ in range(_RESAMPLES)]


def measure(data: Dataset, scores: Floats, answered: NDArray[np.bool_]) -> dict[str, float]:
    """Return every figure that we report. Where a task is balanced, calibration is judged on balanced labels."""
    targets, chosen = data.targets, scores.argmax(axis=1)
    right = chosen == targets
    samples = resamples(targets)
    figures = {"examples": len(data), "auc": auc(targets, scores), "accuracy": right.mean()}
    spreads = {"auc": [auc(targets[rows], scores[rows]) for rows in samples], "accuracy": right[samples].mean(axis=1)}
    for name, values in spreads.items():
        figures[f"{name}_low"], figures[f"{name}_high"] = np.quantile(values, [0.025, 0.975])
    present = np.unique(targets)
    figures["macro_f1"] = f1_score(targets, chosen, labels=present, average="macro")
    recalls = recall_score(targets, chosen, labels=present, average=None)
    figures |= {f"recall_{data.labels[label]}": recall for label, recall in zip(present, recalls, strict=True)}
    figures["calibration_error"] = calibration_error(targets, scores, data.weights)
    figures["coverage"] = answered.mean()
    figures["accuracy_when_answered"] = right[answered].sum() / max(1, answered.sum())
    return {name: round(float(value), 4) for name, value in figures.items()}


def without_lean(data: Dataset, logits: Floats) -> Floats:
    """Center a fold's logits between its labels.

    Holding out one of a side's two outlets tilts that fold's model toward the other side. The final model has all the
    outlets, so the tilt says nothing about it.
    """
    means = [logits[data.targets == label].mean(axis=0) for label in np.unique(data.targets)]
    return np.asarray(logits - np.mean(means, axis=0))


def fit_calibration(data: Dataset, logits: Floats) -> Calibration:
    """Fit a scale and a bias per label to logits of held-out examples."""
    # With a few outlets, a bias would only learn the lean of those that were held out.
    with_bias = not data.has_few_outlets

    def loss(values: Floats) -> float:
        log_scores = log_softmax(logits * np.exp(values[0]) + values[1:] * with_bias, axis=1)
        # The penalty keeps the scale finite when the held-out examples are all right.
        return float(0.5 * values @ values - data.weights @ log_scores[np.arange(len(data)), data.targets])

    values = minimize(loss, np.zeros(1 + len(data.labels))).x
    return Calibration(float(np.exp(values[0])), tuple((values[1:] * with_bias).tolist()))
