"""A two-sided CUSUM test for a shift of half a standard deviation, whose baseline is itself estimated.

After each score it tries every recent onset, and compares the scores since then with those before.
"""

import math
from typing import NamedTuple

import numpy as np

from subtone_workers.core.drift.moments import Floats, Moments

THRESHOLD = 9.3
"""The log-likelihood ratio at which the test fires. Each further 1 makes false alarms e times rarer."""
TARGET_SHIFT = 0.5
"""The shift that the test looks for, in standard deviations."""
WARM_UP = 40
"""How many independent articles must come before the earliest onset."""
WINDOW = 256
"""How many of the latest rows are tried as the onset."""
_ENDS_AT_ONCE = 128


class Crossing(NamedTuple):
    """A run of scores that proves a shift. Both fields are rows of the running totals."""

    onset: int
    end: int


def first_crossing(totals: Floats, first_new_row: int, baseline: Moments, threshold: float) -> Crossing | None:
    """Return the first run whose log-likelihood ratio passes the threshold, with its likeliest onset.

    `totals` are running totals of power sums. Runs that end before `first_new_row` were tested already.
    """
    first_onset = int(totals[:, 0].searchsorted(WARM_UP))
    first_end = max(first_new_row, first_onset + 1)
    for start in range(first_end, len(totals), _ENDS_AT_ONCE):
        ends = slice(start, start + _ENDS_AT_ONCE)
        onsets = slice(max(first_onset, start - WINDOW), ends.stop)
        ratios = _log_likelihood_ratios(totals[onsets], totals[ends], baseline)
        crossed = np.flatnonzero(ratios.max(axis=1) > threshold)
        if crossed.size:
            row = int(crossed[0])
            return Crossing(onset=onsets.start + int(ratios[row].argmax()), end=start + row)
    return None


def _log_likelihood_ratios(at_onsets: Floats, at_ends: Floats, baseline: Moments) -> Floats:
    """Return the evidence for a shift, with a row for each end and a column for each onset."""
    onset_weights = at_onsets[:, 0]
    onset_sums = at_onsets[:, 1]
    end_weights = at_ends[:, 0, None]
    end_sums = at_ends[:, 1, None]
    # With n scores since the onset and m before, these are nm / (n + m), and that times the difference of means.
    effective_size = (end_weights - onset_weights) * onset_weights / end_weights
    excess = (end_sums * onset_weights / end_weights - onset_sums) / baseline.spread
    tilt = np.where(excess > 0, _tilt(baseline.skew), _tilt(-baseline.skew))
    ratios: Floats = tilt * (np.abs(excess) - effective_size * TARGET_SHIFT / 2) * (effective_size > 0)
    return ratios


def _tilt(skew: float) -> float:
    """Return the evidence that a score gives for each standard deviation by which it is high.

    A long tail makes a run of high scores likelier than a normal one would, so each proves less.
    """
    return 2 * TARGET_SHIFT / (1 + math.sqrt(1 + 4 * TARGET_SHIFT * max(skew, 0) / 3))
