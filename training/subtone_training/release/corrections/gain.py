"""Decides whether an adjustment fixes more than it breaks, on a sample that stands for the whole stream."""

import numpy as np

from subtone_training.data.dataset import TooFewLabelsError
from subtone_training.evaluation.metrics import Figures, Floats, rounded
from subtone_training.evaluation.tagging import predictions, quality_name
from subtone_training.release.corrections.evidence import Basis, Evidence
from subtone_training.release.corrections.fitting import log_loss
from subtone_training.release.corrections.observations import Observations
from subtone_training.release.gate.expected_quality import expected_quality
from subtone_training.release.gate.verdict import Verdict
from subtone_workers.core.runners.cascade.decisions import probabilities_of

_STANDARD_ERRORS = 2
_MIN_CORRECTIONS = 5
_MIN_OTHER_TEXTS = 20
_LEAST_CHANCE_OF_ERROR = 1e-9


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
    # An unreported error that is mended counts as a right answer that is broken, so that gain is too low.
    may_gain = evidence.basis is Basis.SCATTERED_ERRORS and gain + _STANDARD_ERRORS * standard_error >= 0
    if may_gain:
        gains = _gains_on_corrections(observations, held_out_logits)
        if _is_clearly_positive(gains, np.ones(len(gains))):
            return Verdict([], rounded(figures | {"right_label_ratio": np.exp(gains.mean())}))
    is_sample = evidence.basis is Basis.FAIR_SAMPLE
    if is_sample and not _labels_follow_texts(observations, held_out_logits):
        return Verdict(["the feedback's labels do not clearly depend on its texts"], rounded(figures))
    # Where every label is known, log loss shows a gain on far fewer texts than accuracy does.
    has_surer_scores = is_sample and _is_clearly_positive(live_losses - losses, weights)
    return Verdict(_objections(figures, has_surer_scores), rounded(figures))


def describe_gain(figures: Figures) -> str:
    mended = f"mends {figures['mended']:,.0f} of {figures['corrections']:,.0f} held-out corrections"
    if "right_label_ratio" in figures:
        return f"{mended}, and makes their right labels {figures['right_label_ratio']:.2f} times as likely"
    quality = "accuracy" if "accuracy" in figures else "micro-F1"
    return f"{mended}, and moves estimated {quality} by {figures['gain']:+.3f} on {figures['examples']:,.0f} texts"


def _gains_on_corrections(observations: Observations, held_out_logits: Floats) -> Floats:
    """Return how far each held-out correction's log loss falls, given that the live model's answer is wrong.

    That errors selected them is part of the condition. So a change earns nothing by doubting every answer.
    """
    rows = observations.is_correction & ~observations.is_seen
    given = observations.given[rows].astype(np.float64)
    predicted = observations.predicted[rows].astype(np.float64)

    def losses_of(logits: Floats) -> Floats:
        chance_of_error = -np.expm1(-log_loss(logits, predicted, observations.is_multi_label))
        condition = np.log(np.maximum(chance_of_error, _LEAST_CHANCE_OF_ERROR))
        return np.asarray(log_loss(logits, given, observations.is_multi_label) + condition)

    return losses_of(observations.logits[rows]) - losses_of(held_out_logits[rows])


def _labels_follow_texts(observations: Observations, held_out_logits: Floats) -> bool:
    """Made-up labels show a gain too, once a model has learned how common each is."""
    rows = observations.is_feedback & ~observations.is_seen
    scores = probabilities_of(held_out_logits[rows], observations.is_multi_label)
    given = observations.given[rows]
    covariances = ((scores - scores.mean(axis=0)) * (given - given.mean(axis=0))).sum(axis=1)
    return _is_clearly_positive(covariances, np.ones(len(covariances)))


def _is_clearly_positive(values: Floats, weights: Floats) -> bool:
    weights = weights / weights.sum()
    mean = weights @ values
    standard_error = np.sqrt(weights**2 @ (values - mean) ** 2)
    return bool(mean > _STANDARD_ERRORS * standard_error)


def _objections(figures: Figures, has_surer_scores: bool) -> list[str]:
    if figures["gain"] < 0:
        return ["worse than the live model, since it breaks more answers than it mends"]
    if figures["gain_low"] <= 0 and not has_surer_scores:
        return ["too few corrections that carry over to other texts to be sure of a gain"]
    if figures["log_loss"] > figures["live_log_loss"]:
        return ["its scores are less exact than the live model's"]
    return []
