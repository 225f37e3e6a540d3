"""Decides whether a retrained model may replace the live one, from scores on texts that neither learned from."""

import numpy as np

from subtone_training.data.dataset import Dataset
from subtone_training.evaluation.metrics import (
    FIGURE_DECIMALS,
    Figures,
    Floats,
    Interval,
    Targets,
    auc,
    bootstrap_aucs,
    calibration_error,
)
from subtone_training.release.gate.verdict import Verdict

_CLEARLY_ABOVE_CHANCE = 0.6
_MAX_CALIBRATION_ERROR = 0.05
_MAX_COST = 2.0
"""Times the starter model's CPU time on the same texts."""
_TIE_WITH_BASELINE = 0.005
_TOLERABLE_LOSS = 0.01
_EXAMPLES_FOR_A_TIE = 200
_CLEAR_GAIN = 0.03
_STANDARD_ERRORS = 2
_CALIBRATION_SIMULATIONS = 50


def judge(data: Dataset, candidate: Floats, baseline: Floats, live: Floats | None, cost: float) -> Verdict:
    """Compare the scores that the candidate, the linear baseline and any live model gave to held-out examples."""
    candidate_aucs = bootstrap_aucs(data.targets, candidate)
    figures = {
        "examples": len(data),
        "auc": auc(data.targets, candidate),
        "auc_low": Interval.of(candidate_aucs).low,
        "cost": cost,
        "baseline_auc": auc(data.targets, baseline),
        "calibration_error": calibration_error(data.targets, candidate, data.weights),
    }
    allowed_error = _MAX_CALIBRATION_ERROR + _calibration_error_by_chance(candidate, data.weights)
    objections = _objections_on_its_own(figures, allowed_error)
    if live is not None:
        figures["live_auc"] = auc(data.targets, live)
        figures["gain_low"] = Interval.of(candidate_aucs - bootstrap_aucs(data.targets, live)).low
        objections += _objections_beside_live(figures)
    return Verdict(objections, {name: round(value, FIGURE_DECIMALS) for name, value in figures.items()})


def gain_on_stream(targets: Targets, candidate: Floats, live: Floats, error_rate: float) -> float | None:
    """Return a lower bound on the gain in accuracy, with the live model's errors weighed down to `error_rate`.

    Return None if these examples hold no more of its errors than the stream does.
    """
    was_wrong = live.argmax(axis=1) != targets
    if was_wrong.sum() <= error_rate * len(targets):
        return None
    is_right = candidate.argmax(axis=1) == targets
    right_before = max(1, (~was_wrong).sum())
    share_fixed = is_right[was_wrong].mean()
    share_broken = 1 - is_right[~was_wrong].sum() / right_before
    gain = error_rate * share_fixed - (1 - error_rate) * share_broken
    # The harder the errors were selected, the fewer right answers there are to judge by, and the more luck counts.
    selection = 1 - error_rate / was_wrong.mean()
    standard_error = np.sqrt(share_broken * (1 - share_broken) / right_before)
    return float(gain - _STANDARD_ERRORS * selection * standard_error)


def _objections_on_its_own(figures: Figures, allowed_calibration_error: float) -> list[str]:
    # Each test is negated, so that a figure which is NaN fails it.
    objections = []
    if not figures["auc_low"] >= _CLEARLY_ABOVE_CHANCE:
        objections.append(f"not clearly above chance (AUC may be {figures['auc_low']:.3f})")
    if not figures["auc"] >= figures["baseline_auc"] - _TIE_WITH_BASELINE:
        objections.append(f"worse than the linear baseline (AUC {figures['baseline_auc']:.3f})")
    if not figures["calibration_error"] <= allowed_calibration_error:
        objections.append(f"not calibrated (error {figures['calibration_error']:.3f})")
    if not figures["cost"] <= _MAX_COST:
        objections.append(f"too slow ({figures['cost']:.1f} times the starter model's time)")
    return objections


def _objections_beside_live(figures: Figures) -> list[str]:
    live_auc = figures["live_auc"]
    if not figures["auc"] >= live_auc:
        return [f"worse than the live model (AUC {live_auc:.3f})"]
    needed_gain = -_TOLERABLE_LOSS
    if figures["examples"] < _EXAMPLES_FOR_A_TIE:
        # On few examples a worse model is often ahead by luck, and the interval itself is too narrow.
        needed_gain = _CLEAR_GAIN
    if not figures["gain_low"] >= needed_gain:
        return [f"too few examples to be sure of a gain over AUC {live_auc:.3f}"]
    return []


def _calibration_error_by_chance(scores: Floats, weights: Floats) -> float:
    """Return the calibration error that a perfectly calibrated model shows on this many examples."""
    random = np.random.default_rng(0)
    cumulative_scores = scores.cumsum(axis=1)
    errors = []
    for _ in range(_CALIBRATION_SIMULATIONS):
        drawn_targets = (random.random((len(scores), 1)) > cumulative_scores).sum(axis=1)
        errors.append(calibration_error(drawn_targets, scores, weights))
    return float(np.mean(errors))
