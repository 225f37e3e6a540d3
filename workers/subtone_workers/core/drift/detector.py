"""The sequential drift test: a two-sided CUSUM for half a standard deviation, whose baseline is itself estimated.

After each article it tries every recent onset, and compares the scores since then with those before. Articles of one
day share their news, so they count for less than so many independent ones.
"""

import math
from dataclasses import dataclass
from statistics import median

import msgspec
import numpy as np
from numpy.typing import NDArray

THRESHOLD = 9.3
"""The log-likelihood ratio at which the test fires. Each further 1 makes false alarms e times rarer."""
_SHIFT = 0.5
WARM_UP = 40
_WINDOW = 256
_MEMORY = 2000
_ENOUGH_FOR_A_SPREAD = 200
_PARTS_OF_A_DAY = 4
_SMALLEST_SPREAD = 0.01
_DAYS_REMEMBERED = 1000
_DAYS_THAT_SET_THE_PACE = 7
_ENDS_AT_ONCE = 128

Floats = NDArray[np.float64]
# A cell is worth about one independent article. It holds the weighted sums of its scores to the powers 0 to 3.
_CELL = np.dtype([("time", "<u4"), ("sums", "<f4", 4)])


@dataclass(frozen=True)
class Shift:
    """Times are in seconds. `before` and `after` are mean scores, and `size` is in standard deviations of `before`."""

    at: int
    onset: int
    before: float
    after: float
    size: float


def _moments(sums: Floats) -> tuple[float, float, float]:
    """Return the mean, the standard deviation and the skew."""
    weight, *powers = sums.tolist()
    mean, square, cube = (power / weight for power in powers)
    spread = math.sqrt(max(square - mean**2, _SMALLEST_SPREAD**2))
    return mean, spread, (cube - 3 * mean * square + 2 * mean**3) / spread**3


def _tilt(skew: float) -> float:
    """A long tail makes a run of high scores likelier than a normal one would, so each proves less."""
    return 2 * _SHIFT / (1 + math.sqrt(1 + 4 * _SHIFT * max(skew, 0) / 3))


class Detector(msgspec.Struct, array_like=True):
    """Watches one outlet's scores under one model. It is fed a day at a time, in order."""

    settled: tuple[float, ...] = (0, 0, 0, 0)
    """The sums of the cells that have left the window."""
    window: bytes = b""
    day_sizes: list[int] = []
    last_mean: float = 0
    moves: tuple[float, ...] = (0, 0, 0)
    """Of the squared moves of the mean from day to day: their number, excess over chance, and most possible excess."""
    rhythm: tuple[float, float] = (0, 0)
    """The degrees of freedom and the chi-square of the differences between the parts of a day."""

    def update(self, times: NDArray[np.int64], scores: Floats, threshold: float = THRESHOLD) -> Shift | None:
        """Take one day's articles, in order of time, and return the first shift that they prove."""
        old = np.frombuffer(self.window, _CELL)
        powers = scores[:, None] ** np.arange(4)
        mean, spread, skew = _moments(self._usual(old["sums"], powers))
        if in_any_order := self._has_daily_rhythm():
            powers = np.random.default_rng(int(times[0])).permutation(powers)
        day_mean = float(scores.mean())
        weight = self._weight(len(scores), abs(day_mean - mean) / spread)
        self._note_day(scores, day_mean, spread)

        starts = np.arange(0, len(scores), max(1, int(1 / weight)))
        cells = np.empty(len(old) + len(starts), _CELL)
        cells[: len(old)] = old
        cells["time"][len(old) :] = times[starts]
        cells["sums"][len(old) :] = weight * np.add.reduceat(powers, starts)
        totals = np.vstack([self.settled, cells["sums"]]).cumsum(axis=0)

        if found := _first_crossing(totals, len(old) + 1, spread, skew, threshold):
            first, end = found
            before, earlier_spread, _ = _moments(totals[first])
            after = _moments(totals[end] - totals[first])[0]
            at = times[starts[end - len(old)] - 1] if end < len(cells) and not in_any_order else times[-1]
            # The run that fired was picked for being extreme, so as a baseline it would soon fire the other way.
            self.settled, self.window = (0, 0, 0, 0), b""
            return Shift(int(at), int(cells["time"][first]), before, after, (after - before) / earlier_spread)
        first = max(0, len(cells) - _WINDOW)
        self.settled = tuple((totals[first] * _MEMORY / max(_MEMORY, totals[first, 0])).tolist())
        self.window = cells[first:].tobytes()
        return None

    def _usual(self, cells: NDArray[np.float32], today: Floats) -> Floats:
        """Return the sums of the earlier scores if they are enough, since a large shift would inflate the spread."""
        sums: Floats = cells[: -_WINDOW // 2].sum(axis=0, dtype=np.float64) + self.settled
        for later in (cells[-_WINDOW // 2 :], today):
            if sums[0] < _ENOUGH_FOR_A_SPREAD:
                sums = sums + later.sum(axis=0, dtype=np.float64)
        return sums

    def _has_daily_rhythm(self) -> bool:
        """Wire copy at night and opinion at dawn would look like a shift each day, so such days are shuffled."""
        freedom, chi_square = self.rhythm
        return chi_square > freedom + 4 * math.sqrt(2 * freedom)

    def _weight(self, count: int, distance: float) -> float:
        """Return how much each of a day's articles counts, given how many deviations its mean lies from the usual."""
        if not self.day_sizes:
            return 1
        # The first day is seldom a whole one.
        pace = median(self.day_sizes) if len(self.day_sizes) > 2 else max(self.day_sizes)
        is_busy = len(self.day_sizes) > 1 and count > 2 * pace + 5
        independent = count / (1 + (count - 1) * self._likeness())
        independent = min(independent, pace) if is_busy else independent
        # However extreme, a day proves no more than a usual one would under a somewhat larger shift than we look for.
        most = max(THRESHOLD / 3, 0 if is_busy else independent * _SHIFT**2)
        evidence = independent * _SHIFT * (distance - _SHIFT / 2)
        return independent / count * most / max(most, evidence)

    def _likeness(self) -> float:
        """Estimate the correlation between one day's scores. An excess that chance explains does not count."""
        count, excess, most = self.moves
        return min(1, max(0, excess - math.sqrt(2 * count)) / max(1, most))

    def _note_day(self, scores: Floats, mean: float, spread: float) -> None:
        size, kept = len(scores), 1 - 1 / _DAYS_REMEMBERED
        if size >= 8 * _PARTS_OF_A_DAY:
            parts, freedom = np.array_split(scores, _PARTS_OF_A_DAY), _PARTS_OF_A_DAY - 1
            chi_square = float(sum(len(part) * (part.mean() - mean) ** 2 for part in parts)) / spread**2
            self.rhythm = kept * self.rhythm[0] + freedom, kept * self.rhythm[1] + min(chi_square, 4 * freedom)
        if self.day_sizes:
            chance = 1 / size + 1 / self.day_sizes[-1]
            most = 2 / chance - 1
            # A very large move may be the very shift that we look for.
            move = min(((mean - self.last_mean) / spread) ** 2 / chance, 9 * (1 + most * self._likeness()))
            self.moves = tuple(kept * old + new for old, new in zip(self.moves, (1, move - 1, most), strict=True))
        self.day_sizes, self.last_mean = [*self.day_sizes, size][-_DAYS_THAT_SET_THE_PACE:], mean


def _first_crossing(totals: Floats, new: int, spread: float, skew: float, threshold: float) -> tuple[int, int] | None:
    """Return the likeliest onset and the end of the first run that proves a shift, as rows of the running totals."""
    weights, sums = totals[:, 0], totals[:, 1]
    warm = int(weights.searchsorted(WARM_UP))
    up, down = _tilt(skew), _tilt(-skew)
    for start in range(max(new, warm + 1), len(totals), _ENDS_AT_ONCE):
        ends = slice(start, start + _ENDS_AT_ONCE)
        onsets = slice(max(warm, start - _WINDOW), ends.stop)
        end_weights, before = weights[ends, None], weights[onsets]
        # With n scores since the onset and m before, these are nm / (n + m), and that times the difference of means.
        effective = (end_weights - before) * before / end_weights
        moved = (sums[ends, None] * before / end_weights - sums[onsets]) / spread
        ratios = np.where(moved > 0, up, down) * (np.abs(moved) - effective * _SHIFT / 2) * (effective > 0)
        if (crossed := np.flatnonzero(ratios.max(axis=1) > threshold)).size:
            return onsets.start + int(ratios[crossed[0]].argmax()), start + int(crossed[0])
    return None
