"""A confidence interval for a mean score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subtone_workers.core.drift.moments import Floats
from subtone_workers.core.drift.summary import round_score

_FEWEST_CLUSTERS = 5


class Interval(NamedTuple):
    low: float
    high: float


def confidence_interval(scores: Floats, clusters: Sequence[int]) -> Interval | None:
    """Return a 95% interval for the mean, or None if there are too few clusters.

    `clusters` gives each score's cluster, such as its day. The interval allows for one cluster's scores being alike.
    """
    mean = scores.mean()
    residuals = scores - mean
    _, cluster_numbers = np.unique(clusters, return_inverse=True)
    cluster_residuals = np.bincount(cluster_numbers, residuals)
    count = len(cluster_residuals)
    if count < _FEWEST_CLUSTERS:
        return None
    sum_of_squares = max(cluster_residuals @ cluster_residuals, residuals @ residuals)
    standard_error = np.sqrt(sum_of_squares * count / (count - 1)) / len(scores)
    margin = _critical_value(count) * standard_error
    return Interval(low=round_score(max(0, mean - margin)), high=round_score(min(1, mean + margin)))


def _critical_value(clusters: int) -> float:
    """Return Student's t for 95%, to within 1%."""
    return 1.96 + 2.4 / (clusters - 2)
