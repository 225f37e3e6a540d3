"""How far one day's articles are from an independent sample, and so how much each of them counts."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from subtone_workers.core.drift.cusum import TARGET_SHIFT, THRESHOLD
from subtone_workers.core.drift.moments import Floats

_DAYS_REMEMBERED = 1000
_DAILY_DECAY = 1 - 1 / _DAYS_REMEMBERED
_LARGEST_MOVE = 3
"""In standard errors."""

_PARTS_OF_A_DAY = 4
_FEWEST_ARTICLES_A_PART = 8
_LARGEST_CHI_SQUARE = 4
"""What one day can add, for each degree of freedom."""
_RHYTHM_SIGNIFICANCE = 4
"""In standard deviations of the chi-square."""

_BUSY_FACTOR = 2
_BUSY_MARGIN = 5
_BUSY_DAY_EVIDENCE = THRESHOLD / 3


class DayMoves(NamedTuple):
    """Decaying sums over the squared moves of the mean from day to day. They tell how alike one day's scores are."""

    days: float = 0
    excess: float = 0
    """The excess over what chance gives."""
    most_excess: float = 0
    """The excess if all of a day's scores were the same."""

    def correlation(self) -> float:
        """Estimate the correlation between one day's scores. An excess that chance explains does not count."""
        unexplained = max(0, self.excess - math.sqrt(2 * self.days))
        return min(1, unexplained / max(1, self.most_excess))

    def with_move(self, move: float, size: int, previous_size: int) -> "DayMoves":
        """Add a move, in standard deviations, between two days with these numbers of articles."""
        chance_variance = 1 / size + 1 / previous_size
        most_excess = 2 / chance_variance - 1
        # A very large move may be the very shift that we look for.
        limit = _LARGEST_MOVE**2 * (1 + most_excess * self.correlation())
        excess = min(move**2 / chance_variance, limit) - 1
        return DayMoves(
            days=_DAILY_DECAY * self.days + 1,
            excess=_DAILY_DECAY * self.excess + excess,
            most_excess=_DAILY_DECAY * self.most_excess + most_excess,
        )


class DailyRhythm(NamedTuple):
    """A decaying chi-square test of whether scores differ between the parts of a day."""

    degrees_of_freedom: float = 0
    chi_square: float = 0

    def is_significant(self) -> bool:
        deviation = math.sqrt(2 * self.degrees_of_freedom)
        return self.chi_square > self.degrees_of_freedom + _RHYTHM_SIGNIFICANCE * deviation

    def with_day(self, scores: Floats, day_mean: float, spread: float) -> "DailyRhythm":
        if len(scores) < _FEWEST_ARTICLES_A_PART * _PARTS_OF_A_DAY:
            return self
        parts = np.array_split(scores, _PARTS_OF_A_DAY)
        between_parts = sum(len(part) * (part.mean() - day_mean) ** 2 for part in parts)
        degrees_of_freedom = _PARTS_OF_A_DAY - 1
        chi_square = min(float(between_parts) / spread**2, _LARGEST_CHI_SQUARE * degrees_of_freedom)
        return DailyRhythm(
            degrees_of_freedom=_DAILY_DECAY * self.degrees_of_freedom + degrees_of_freedom,
            chi_square=_DAILY_DECAY * self.chi_square + chi_square,
        )


def article_weight(size: int, distance: float, recent_sizes: Sequence[int], correlation: float) -> float:
    """Return how much each of a day's `size` articles counts, where 1 is as much as an independent one.

    `distance` is how many standard deviations the day's mean lies from the usual one.
    """
    if not recent_sizes:
        return 1
    usual_size = _usual_size(recent_sizes)
    is_busy = len(recent_sizes) > 1 and size > _BUSY_FACTOR * usual_size + _BUSY_MARGIN
    effective_size = size / (1 + (size - 1) * correlation)
    # However extreme, a day proves no more than a usual one would under a somewhat larger shift than we look for.
    if is_busy:
        effective_size = min(effective_size, usual_size)
        most_evidence = _BUSY_DAY_EVIDENCE
    else:
        most_evidence = max(_BUSY_DAY_EVIDENCE, effective_size * TARGET_SHIFT**2)
    evidence = effective_size * TARGET_SHIFT * (distance - TARGET_SHIFT / 2)
    return effective_size / size * most_evidence / max(most_evidence, evidence)


def _usual_size(recent_sizes: Sequence[int]) -> float:
    if len(recent_sizes) > 2:
        return median(recent_sizes)
    # The first day is seldom a whole one.
    return max(recent_sizes)
