"""Decides whether a candidate may replace the live model, from scores on texts that no contender learned from."""

from dataclasses import dataclass

import numpy as np

from subtone_training.data.dataset import Dataset
from subtone_training.evaluation.metrics import Floats, Targets, auc, calibration_error, resamples
from subtone_workers.core.bundle import Bundle

CLEARLY_ABOVE_CHANCE = 0.6
MAX_CALIBRATION_ERROR = 0.05
MAX_COST = 2.0
"""Times the starter model's CPU time on the same texts."""
_TIE = 0.005
_TOLERABLE_LOSS = 0.01
_EXAMPLES_FOR_A_TIE = 200
_CLEAR_GAIN = 0.03


@dataclass(frozen=True)
class Verdict:
    objections: list[str]
    figures: dict[str, float]


@dataclass(frozen=True)
class Candidate:
    bundle: Bundle
    verdict: Verdict
    note: str


def gain_on_stream(targets: Targets, candidate: Floats, live: Floats, error_rate: float) -> float | None:
    """Return the least likely gain in accuracy, if the live model's errors must be weighed down to `error_rate`."""
    was_wrong = live.argmax(axis=1) != targets
    if was_wrong.sum() <= error_rate * len(targets):
        return None
    is_right = candidate.argmax(axis=1) == targets
    mended = is_right[was_wrong].mean()
    broken = 1 - is_right[~was_wrong].sum() / max(1, (~was_wrong).sum())
    gain = error_rate * mended - (1 - error_rate) * broken
    # The harder the errors were selected, the fewer right answers there are to judge by, and the more luck counts.
    selection = 1 - error_rate / was_wrong.mean()
    spread = np.sqrt(broken * (1 - broken) / max(1, (~was_wrong).sum()))
    return float(gain - 2 * selection * spread)


def judge(data: Dataset, candidate: Floats, baseline: Floats, live: Floats | None, cost: float) -> Verdict:
    targets, samples = data.targets, resamples(data.targets)

    def spread(scores: Floats) -> Floats:
        return np.array([auc(targets[rows], scores[rows]) for rows in samples])

    ours, our_spread = auc(targets, candidate), spread(candidate)
    figures = {"examples": len(data), "auc": ours, "auc_low": float(np.quantile(our_spread, 0.025)), "cost": cost}
    figures["baseline_auc"] = auc(targets, baseline)
    figures["calibration_error"] = calibration_error(targets, candidate, data.weights)
    allowed_error = MAX_CALIBRATION_ERROR + _error_by_chance(candidate, data.weights)
    checks = {
        f"not clearly above chance (AUC may be {figures['auc_low']:.3f})": figures["auc_low"] >= CLEARLY_ABOVE_CHANCE,
        f"worse than the linear baseline (AUC {figures['baseline_auc']:.3f})": ours >= figures["baseline_auc"] - _TIE,
        f"not calibrated (error {figures['calibration_error']:.3f})": figures["calibration_error"] <= allowed_error,
        f"too slow ({cost:.1f} times the starter model's time)": cost <= MAX_COST,
    }
    if live is not None:
        figures["live_auc"] = theirs = auc(targets, live)
        # On few examples a worse model is often ahead by luck, and the interval itself is too narrow.
        figures["gain_low"] = worst = float(np.quantile(our_spread - spread(live), 0.025))
        checks[f"worse than the live model (AUC {theirs:.3f})"] = ours >= theirs
        needed = -_TOLERABLE_LOSS if len(data) >= _EXAMPLES_FOR_A_TIE else _CLEAR_GAIN
        checks[f"too few examples to be sure of a gain over AUC {theirs:.3f}"] = ours < theirs or worst >= needed
    objections = [objection for objection, passed in checks.items() if not passed]
    return Verdict(objections, {name: round(value, 4) for name, value in figures.items()})


def _error_by_chance(scores: Floats, weights: Floats) -> float:
    """The calibration error that a perfectly calibrated model shows on this many examples."""
    random = np.random.default_rng(0)
    draws = ((random.random((len(scores), 1)) > scores.cumsum(axis=1)).sum(axis=1) for _ in range(50))
    return float(np.mean([calibration_error(targets, scores, weights) for targets in draws]))
