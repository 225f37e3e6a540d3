"""Decides whether an adjustment mends more than it breaks, on a sample that stands for the whole stream."""

import numpy as np

from subtone_training.evaluation.metrics import Floats
from subtone_training.release.corrections.evidence import Evidence, Observations
from subtone_training.release.corrections.fitting import log_loss
from subtone_training.release.gate import Verdict

_STANDARD_ERRORS = 2


def judge_adjustment(rows: Observations, evidence: Evidence, held_out_logits: Floats) -> Verdict:
    counted = np.flatnonzero(~rows.is_seen & (evidence.weights > 0))
    truth = evidence.truth[counted]
    shares = evidence.weights[counted] / evidence.weights[counted].sum()
    before = rows.logits[counted]
    after = held_out_logits[counted]
    each = np.arange(len(counted))
    live_right = truth[each, before.argmax(axis=1)]
    gains = truth[each, after.argmax(axis=1)] - live_right
    gain = shares @ gains
    # A small sample may show no broken answer by luck, so the spread allows for one more.
    spread = np.sqrt(shares**2 @ (gains - gain) ** 2 + shares.max() ** 2)
    is_correction = rows.is_correction[counted]
    figures = {
        "examples": len(counted),
        "corrections": is_correction.sum(),
        "mended": (gains[is_correction] > 0).sum(),
        "accuracy": shares @ live_right + gain,
        "live_accuracy": shares @ live_right,
        "gain": gain,
        "gain_low": gain - _STANDARD_ERRORS * spread,
        "log_loss": shares @ log_loss(after, truth),
        "live_log_loss": shares @ log_loss(before, truth),
    }
    objections = []
    if gain < 0:
        objections.append("worse than the live model, since it breaks more answers than it mends")
    elif figures["gain_low"] <= 0:
        objections.append("too few corrections that carry over to other texts to be sure of a gain")
    elif figures["log_loss"] > figures["live_log_loss"]:
        objections.append("its scores are less exact than the live model's")
    return Verdict(objections, {name: round(float(value), 4) for name, value in figures.items()})
