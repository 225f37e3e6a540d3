"""Measures scores on texts with one label each, or with any number."""

import logging
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from subtone_training.data.listing import first_few
from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.evaluation.metrics import Figures, calibration_error, rounded
from subtone_workers.core.runners.cascade.decisions import FEW_LABELS, Chosen, Thresholds
from subtone_workers.core.runners.scores import Floats

log = logging.getLogger(__name__)
_LOWEST_RATE_OF_ERRORS = 0.001
_Z_FOR_95_PERCENT = 1.96
_LISTED = 5
_FEWEST_TO_JUDGE_A_LABEL = 3


class Estimate(NamedTuple):
    value: float
    standard_error: float

    @property
    def low(self) -> float:
        return self.value - _Z_FOR_95_PERCENT * self.standard_error

    @property
    def high(self) -> float:
        return self.value + _Z_FOR_95_PERCENT * self.standard_error


def quality_name(is_multi_label: bool) -> str:
    """The figure by which a task's models are compared."""
    return "micro_f1" if is_multi_label else "accuracy"


def predictions(scores: Floats, thresholds: Thresholds) -> Chosen:
    """Return the chosen labels. Where a text has one label and the model would abstain, that is its highest score.

    A row of zeros stands for a text that the model refuses to score, which gets no label.
    """
    chosen = thresholds.choose(scores)
    if not thresholds.is_multi_label:
        abstained = np.flatnonzero(~chosen.any(axis=1) & scores.any(axis=1))
        chosen[abstained, scores[abstained].argmax(axis=1)] = True
    return chosen


def quality(predicted: Chosen, truth: Chosen) -> Estimate:
    """Return micro-F1, which is the accuracy where each text has one label and one prediction."""
    value, influences = _micro_f1(predicted, truth)
    # Counting two more texts, one right and one wrong, keeps a perfect score on a few from looking certain.
    return Estimate(value, float(np.sqrt(np.sum(influences**2) + 0.5 / (len(truth) + 1) ** 2)))


def quality_gain(predicted: Chosen, other_predicted: Chosen, truth: Chosen) -> Estimate:
    """Return by how much one model's quality is above another's, on the same texts."""
    value, influences = _micro_f1(predicted, truth)
    other_value, other_influences = _micro_f1(other_predicted, truth)
    variance = np.sum((influences - other_influences) ** 2) + 0.5 / (len(truth) + 1) ** 2
    return Estimate(value - other_value, float(np.sqrt(variance)))


def _micro_f1(predicted: Chosen, truth: Chosen) -> tuple[float, Floats]:
    """Also return how far each text moves it, from which its standard error follows."""
    hits = 2 * (predicted & truth).sum(axis=1)
    sizes = predicted.sum(axis=1) + truth.sum(axis=1)
    total = max(1, sizes.sum())
    value = hits.sum() / total
    return float(value), (hits - value * sizes) / total


def macro_auc(scores: Floats, truth: Chosen) -> Estimate:
    """Return the mean of each label's AUC against the rest, with the standard error of Hanley and McNeil 1982."""
    positives = truth.sum(axis=0)
    can_be_scored = (positives > 0) & (positives < len(truth))
    if not can_be_scored.any():
        return Estimate(0.5, 0.5)
    positives = positives[can_be_scored]
    negatives = len(truth) - positives
    rank_sums = (rankdata(scores[:, can_be_scored], axis=0) * truth[:, can_be_scored]).sum(axis=0)
    aucs = (rank_sums - positives * (positives + 1) / 2) / (positives * negatives)
    auc = float(aucs.mean())
    spread = auc * (1 - auc) + (positives - 1) * (auc / (2 - auc) - auc**2)
    spread += (negatives - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    # Of two labels that exclude each other, the second tells nothing new.
    independent_labels = max(1, len(aucs) - 1)
    return Estimate(auc, float(np.sqrt(np.mean(spread / (positives * negatives)).clip(0) / independent_labels)))


def measure_tagging(scores: Floats, thresholds: Thresholds, data: TaggedTexts) -> Figures:
    truth = data.truth()
    predicted = predictions(scores, thresholds)
    figures: Figures = {"examples": len(data)}
    estimate = quality(predicted, truth) if data.is_multi_label else _accuracy(predicted, truth)
    estimates = {quality_name(data.is_multi_label): estimate, "auc": macro_auc(scores, truth)}
    for name, estimate in estimates.items():
        figures[name] = estimate.value
        figures[f"{name}_low"] = max(0, estimate.low)
        figures[f"{name}_high"] = min(1, estimate.high)
    is_present = truth.any(axis=0)
    figures["macro_f1"] = float(_f1_by_label(predicted, truth)[is_present].sum() / max(1, is_present.sum()))

    hits = predicted & truth
    if len(data.labels) <= FEW_LABELS:
        for label in np.flatnonzero(is_present).tolist():
            figures[f"recall_{data.labels[label]}"] = hits[:, label].sum() / truth[:, label].sum()
    is_answered = thresholds.choose(scores).any(axis=1)
    if data.is_multi_label:
        figures["precision"] = hits.sum() / max(1, predicted.sum())
        figures["recall"] = hits.sum() / max(1, truth.sum())
        figures["coverage"] = is_answered.mean()
    else:
        figures["calibration_error"] = calibration_error(truth.argmax(axis=1), scores, np.ones(len(data)))
        figures["coverage"] = is_answered.mean()
        figures["accuracy_when_answered"] = hits[is_answered].sum() / max(1, is_answered.sum())
    return rounded(figures)


def _accuracy(predicted: Chosen, truth: Chosen) -> Estimate:
    """A text with no prediction is a whole error, where micro-F1 would count half of one."""
    has_no_label = ~predicted.any(axis=1)
    is_never_true = np.zeros_like(has_no_label)
    return quality(np.column_stack([predicted, has_no_label]), np.column_stack([truth, is_never_true]))


def _f1_by_label(predicted: Chosen, truth: Chosen) -> Floats:
    return np.asarray(2 * (predicted & truth).sum(axis=0) / np.maximum(1, predicted.sum(axis=0) + truth.sum(axis=0)))


def weaknesses(scores: Floats, thresholds: Thresholds, data: TaggedTexts) -> list[str]:
    """Return a line on the weakest labels and one on the commonest confusions, where there are any."""
    truth = data.truth()
    predicted = predictions(scores, thresholds)
    f1_by_label = _f1_by_label(predicted, truth)
    example_counts = truth.sum(axis=0)
    judged = np.flatnonzero((example_counts >= _FEWEST_TO_JUDGE_A_LABEL) & (f1_by_label < 1))
    weakest = judged[f1_by_label[judged].argsort(kind="stable")[:_LISTED]]
    lines = []
    if len(weakest):
        listed = [f"{data.labels[label]} {f1_by_label[label]:.2f} (of {example_counts[label]})" for label in weakest]
        lines.append(f"Weakest labels, by F1: {', '.join(listed)}")

    confusions = _confusions(truth & ~predicted, predicted & ~truth).most_common(_LISTED)
    if confusions:
        listed = [f"{data.labels[missed]} as {data.labels[given]} ({count})" for (missed, given), count in confusions]
        lines.append(f"Commonest confusions: {', '.join(listed)}")
    return lines


def _confusions(missed: Chosen, wrongly_given: Chosen) -> Counter[tuple[int, int]]:
    counts = Counter[tuple[int, int]]()
    for row in np.flatnonzero(missed.any(axis=1) & wrongly_given.any(axis=1)).tolist():
        for missed_label in np.flatnonzero(missed[row]).tolist():
            for given_label in np.flatnonzero(wrongly_given[row]).tolist():
                counts[missed_label, given_label] += 1
    return counts


def thresholds_for_precision(scores: Floats, data: TaggedTexts, wanted: float) -> Figures:
    """Return the thresholds that find the most at that precision: one for all labels, and one for each.

    Each holds when it is the only one set. A label that reaches the precision at no threshold is left out.
    """
    truth = data.truth()
    _warn_of_small_samples(data, wanted)
    is_scored = scores > 0
    is_candidate = is_scored
    if not data.is_multi_label:
        # Even scores stand for a text that the model refuses to score, whatever the thresholds.
        is_scored = is_scored & (np.ptp(scores, axis=1) > 0)[:, None]
        is_candidate = is_scored & predictions(scores, Thresholds(data.labels, best_label=0))
    figures: Figures = {}
    overall = _lowest_threshold(scores[is_candidate], truth[is_candidate], wanted)
    if overall is not None:
        figures["threshold"] = overall
        figures["recall_at_threshold"] = (truth & is_candidate & (scores >= overall)).sum() / max(1, truth.sum())
    for column, label in enumerate(data.labels):
        # A label that reaches a threshold of its own is given, whether or not it is the best.
        rows = is_scored[:, column]
        threshold = _lowest_threshold(scores[rows, column], truth[rows, column], wanted)
        if threshold is not None:
            figures[f"threshold_{label}"] = threshold
    return rounded(figures)


def _warn_of_small_samples(data: TaggedTexts, wanted: float) -> None:
    # The rule of three: with no error in n texts, the rate of errors may still be 3 / n.
    fewest = round(3 / max(1 - wanted, _LOWEST_RATE_OF_ERRORS))
    rare_labels = [label for label, count in zip(data.labels, data.label_counts, strict=True) if 0 < count < fewest]
    if rare_labels:
        message = "Showing a precision of %s takes %d examples of a label, so the thresholds are rough for: %s"
        log.warning(message, wanted, fewest, first_few(rare_labels))


def _lowest_threshold(scores: Floats, is_right: NDArray[np.bool_], wanted: float) -> float | None:
    # A threshold takes all the labels with an equal score, or none of them.
    negated_thresholds, places, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    right_counts = np.bincount(places, is_right, len(counts))
    precisions = right_counts.cumsum() / counts.cumsum()
    # To go below the last right label would add only wrong ones.
    passing = np.flatnonzero((precisions >= wanted) & (right_counts > 0))
    if not len(passing):
        return None
    return float(-negated_thresholds[passing[-1]])
