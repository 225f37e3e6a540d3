"""Decides whether an adjustment fixes more than it breaks, on a sample that stands for the whole stream."""

import numpy as np

from subtone_training.evaluation.metrics import Figures, Floats, rounded
from subtone_training.release.gate.verdict import Verdict
from subtone_training.release.rebuild.corrections.evidence import Evidence
from subtone_training.release.rebuild.corrections.fitting import log_loss
from subtone_training.release.rebuild.corrections.observations import Observations

_STANDARD_ERRORS = 2


def judge_adjustment(observations: Observations, evidence: Evidence, held_out_logits: Floats) -> Verdict:
    rows = np.flatnonzero(~observations.is_seen & (evidence.weights > 0))
    truth = evidence.truth[rows]
    weights = evidence.weights[rows] / evidence.weights[rows].sum()
    live_logits = observations.logits[rows]
    adjusted_logits = held_out_logits[rows]

    live_right = _chance_of_being_right(live_logits, truth)
    gains = _chance_of_being_right(adjusted_logits, truth) - live_right
    gain = weights @ gains
    # A small sample may show no broken answer by luck, so the error allows for one more.
    standard_error = np.sqrt(weights**2 @ (gains - gain) ** 2 + weights.max() ** 2)
    live_accuracy = weights @ live_right
    is_correction = observations.is_correction[rows]
    figures = {
        "examples": len(rows),
        "corrections": is_correction.sum(),
        "mended": (gains[is_correction] > 0).sum(),
        "accuracy": live_accuracy + gain,
        "live_accuracy": live_accuracy,
        "gain": gain,
        "gain_low": gain - _STANDARD_ERRORS * standard_error,
        "log_loss": weights @ log_loss(adjusted_logits, truth),
        "live_log_loss": weights @ log_loss(live_logits, truth),
    }
    return Verdict(_objections(figures), rounded(figures))


def _chance_of_being_right(logits: Floats, truth: Floats) -> Floats:
    return np.asarray(truth[np.arange(len(truth)), logits.argmax(axis=1)])


def _objections(figures: Figures) -> list[str]:
    if figures["gain"] < 0:
        return ["worse than the live model, since it breaks more answers than it mends"]
    if figures["gain_low"] <= 0:
        return ["too few corrections that carry over to other texts to be sure of a gain"]
    if figures["log_loss"] > figures["live_log_loss"]:
        return ["its scores are less exact than the live model's"]
    return []
