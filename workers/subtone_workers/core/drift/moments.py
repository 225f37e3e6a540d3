"""The mean, standard deviation and skew of scores, computed from power sums.

Power sums are the weighted sums of scores to the powers 0 to 3. They can be added and subtracted, so running totals of
them give the moments of any run of scores.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

POWERS = 4
SMALLEST_SPREAD = 0.01


class Moments(NamedTuple):
    mean: float
    spread: float
    """The standard deviation."""
    skew: float


def powers_of(scores: Floats) -> Floats:
    """Return a row for each score, with its powers 0 to 3."""
    return scores[:, None] ** np.arange(POWERS)


def moments_of(power_sums: Floats, smallest_spread: float = SMALLEST_SPREAD) -> Moments:
    weight, total, squares, cubes = power_sums.tolist()
    mean = total / weight
    mean_square = squares / weight
    mean_cube = cubes / weight
    spread = math.sqrt(max(mean_square - mean**2, smallest_spread**2))
    skew = (mean_cube - 3 * mean * mean_square + 2 * mean**3) / spread**3
    return Moments(mean, spread, skew)
