"""The figures by which a classifier is judged, with bootstrap intervals."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score, recall_score

from subtone_training.data.dataset import Dataset

Floats = NDArray[np.float64]
Targets = NDArray[np.intp]
Mask = NDArray[np.bool_]
Figures = dict[str, float]

FIGURE_DECIMALS = 4
_CALIBRATION_BINS = 10
_BOOTSTRAP_SAMPLES = 300


class Interval(NamedTuple):
    """The middle 95% of a figure's bootstrap values."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> "Interval":
        low, high = np.quantile(values, [0.025, 0.975])
        return cls(float(low), float(high))


def auc(targets: Targets, scores: Floats) -> float:
    """Return the ROC AUC; with over two labels, the mean of each present label's against the rest."""
    labels = np.unique(targets)
    if len(labels) == scores.shape[1] == 2:
        labels = labels[1:]
    return float(np.mean([_auc_of_label(targets == label, scores[:, label]) for label in labels]))


def _auc_of_label(has_label: Mask, scores: Floats) -> float:
    # From ranks, since scikit-learn's checks cost more than the sum in each of many bootstrap samples.
    negatives = np.sort(scores[~has_label])
    if not len(negatives):
        return float("nan")
    positives = scores[has_label]
    negatives_below = (negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")) / 2
    return float(negatives_below.mean() / len(negatives))


def calibration_error(targets: Targets, scores: Floats, weights: Floats) -> float:
    """Return the expected gap between the top score and its accuracy, over ten bins of equal width."""
    confidence = scores.max(axis=1)
    is_right = scores.argmax(axis=1) == targets
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, weights * (confidence - is_right))
    return float(np.abs(gaps).sum() / weights.sum())


def bootstrap_samples(targets: Targets) -> list[NDArray[np.intp]]:
    """Return samples of the rows, drawn within each label. The same targets always give the same samples."""
    random = np.random.default_rng(0)
    rows_by_label = [np.flatnonzero(targets == label) for label in np.unique(targets)]
    samples = []
    for _ in range(_BOOTSTRAP_SAMPLES):
        drawn = [random.choice(rows, len(rows)) for rows in rows_by_label]
        samples.append(np.concatenate(drawn))
    return samples


def bootstrap_aucs(targets: Targets, scores: Floats) -> Floats:
    """Return the AUC on each bootstrap sample. Two models' values are paired, so they can be subtracted."""
    return np.array([auc(targets[rows], scores[rows]) for rows in bootstrap_samples(targets)])


def measure(data: Dataset, scores: Floats, answered: Mask, predicted: Targets | None = None) -> Figures:
    """Return every figure that we report. Where a task is balanced, calibration is judged on balanced labels.

    `predicted` is needed where a threshold may have chosen another label than the one with the highest score.
    """
    targets = data.targets
    if predicted is None:
        predicted = scores.argmax(axis=1)
    is_right = predicted == targets
    present_labels = np.unique(targets)
    auc_interval = Interval.of(bootstrap_aucs(targets, scores))
    accuracy_interval = Interval.of(is_right[bootstrap_samples(targets)].mean(axis=1))
    figures = {
        "examples": len(data),
        "auc": auc(targets, scores),
        "accuracy": is_right.mean(),
        "auc_low": auc_interval.low,
        "auc_high": auc_interval.high,
        "accuracy_low": accuracy_interval.low,
        "accuracy_high": accuracy_interval.high,
        "macro_f1": f1_score(targets, predicted, labels=present_labels, average="macro"),
    }
    recalls = recall_score(targets, predicted, labels=present_labels, average=None)
    for label, recall in zip(present_labels, recalls, strict=True):
        figures[f"recall_{data.labels[label]}"] = recall
    figures["calibration_error"] = calibration_error(targets, scores, data.weights)
    figures["coverage"] = answered.mean()
    figures["accuracy_when_answered"] = is_right[answered].sum() / max(1, answered.sum())
    return rounded(figures)


def rounded(figures: Mapping[str, float]) -> Figures:
    return {name: round(float(value), FIGURE_DECIMALS) for name, value in figures.items()}
