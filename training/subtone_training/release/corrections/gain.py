"""Decides whether an adjustment fixes more than it breaks, on a sample that stands for the whole stream."""

import numpy as np

from subtone_training.data.dataset import TooFewLabelsError
from subtone_training.evaluation.metrics import Figures, Floats, rounded
from subtone_training.evaluation.tagging import predictions, quality_name
from subtone_training.release.corrections.evidence import Evidence
from subtone_training.release.corrections.fitting import log_loss
from subtone_training.release.corrections.observations import Observations
from subtone_training.release.gate.expected_quality import expected_quality
from subtone_training.release.gate.verdict import Verdict
from subtone_workers.core.runners.cascade.decisions import probabilities_of

_STANDARD_ERRORS = 2
_MIN_CORRECTIONS = 5
_MIN_OTHER_TEXTS = 20


def require_enough(observations: Observations) -> None:
    is_new = ~observations.is_seen
    corrections = (observations.is_correction & is_new).sum()
    if corrections < _MIN_CORRECTIONS:
        raise TooFewLabelsError(f"too few labels: {corrections} corrections are new, of {_MIN_CORRECTIONS} needed")
    other_texts = (~observations.is_correction & is_new).sum()
    if other_texts < _MIN_OTHER_TEXTS:
        raise TooFewLabelsError(
            f"too few labels: {corrections:,} corrections alone cannot show what the live model gets right. "
            "Archive the records that needed no correction too, or give labeled examples with --base"
        )


def judge_adjustment(observations: Observations, evidence: Evidence, held_out_logits: Floats) -> Verdict:
    """Quality is micro-F1, which is the accuracy where a text has one label."""
    rows = np.flatnonzero(~observations.is_seen & (evidence.weights > 0))
    is_multi_label = observations.is_multi_label
    truth = evidence.truth[rows]
    weights = evidence.weights[rows] / evidence.weights[rows].sum()
    predicted = predictions(probabilities_of(held_out_logits[rows], is_multi_label), observations.thresholds)

    live = expected_quality(observations.predicted[rows], truth, weights)
    adjusted = expected_quality(predicted, truth, weights)
    gain = adjusted.value - live.value
    # A small sample may show no broken answer by luck, so the error allows for one more.
    standard_error = np.sqrt(weights**2 @ (adjusted.influences - live.influences) ** 2 + weights.max() ** 2)
    live_losses = log_loss(observations.logits[rows], truth, is_multi_label)
    losses = log_loss(held_out_logits[rows], truth, is_multi_label)
    loss_gain = weights @ (live_losses - losses)
    loss_error = np.sqrt(weights**2 @ (live_losses - losses - loss_gain) ** 2)

    is_correction = observations.is_correction[rows]
    is_right = (predicted == observations.given[rows]).all(axis=1)
    name = quality_name(is_multi_label)
    figures = {
        "examples": len(rows),
        "corrections": is_correction.sum(),
        "mended": is_right[is_correction].sum(),
        name: adjusted.value,
        f"live_{name}": live.value,
        "gain": gain,
        "gain_low": gain - _STANDARD_ERRORS * standard_error,
        "log_loss": weights @ losses,
        "live_log_loss": weights @ live_losses,
    }
    # Where every label is known, log loss shows a gain on far fewer texts than accuracy does.
    has_surer_scores = evidence.is_sample and loss_gain > _STANDARD_ERRORS * loss_error
    return Verdict(_objections(figures, has_surer_scores), rounded(figures))


def describe_gain(figures: Figures) -> str:
    quality = "accuracy" if "accuracy" in figures else "micro-F1"
    return (
        f"mends {figures['mended']:,.0f} of {figures['corrections']:,.0f} held-out corrections, and moves "
        f"estimated {quality} by {figures['gain']:+.3f} on {figures['examples']:,.0f} texts"
    )


def _objections(figures: Figures, has_surer_scores: bool) -> list[str]:
    if figures["gain"] < 0:
        return ["worse than the live model, since it breaks more answers than it mends"]
    if figures["gain_low"] <= 0 and not has_surer_scores:
        return ["too few corrections that carry over to other texts to be sure of a gain"]
    if figures["log_loss"] > figures["live_log_loss"]:
        return ["its scores are less exact than the live model's"]
    return []
