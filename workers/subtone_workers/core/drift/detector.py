"""The drift detector: it takes scores a day at a time, weighs them, and runs the CUSUM test on them.

Articles of one day share their news, so they count for less than so many independent ones. They are summed into cells,
each worth about one independent article, and the test runs on the cells.
"""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.drift.cusum import THRESHOLD, WINDOW, Crossing, first_crossing
from subtone_workers.core.drift.days import DailyRhythm, DayMoves, article_weight
from subtone_workers.core.drift.moments import POWERS, SMALLEST_SPREAD, Floats, Moments, moments_of, powers_of

_LONGEST_BASELINE = 2000
"""In independent articles. Older ones fade."""
_ENOUGH_FOR_A_SPREAD = 200
_DAY_SIZES_KEPT = 7
_NO_SUMS = (0,) * POWERS

_CELL = np.dtype([("time", "<u4"), ("sums", "<f4", POWERS)])
"""The time of a cell's first article, and the weighted power sums of its scores."""
Cells = NDArray[np.void]


class Sensitivity(NamedTuple):
    """How much evidence fires the test, and the least standard deviation in which it measures a shift."""

    threshold: float = THRESHOLD
    smallest_spread: float = SMALLEST_SPREAD


USUAL_SENSITIVITY = Sensitivity()


@dataclass(frozen=True)
class Shift:
    """Times are in seconds. `before` and `after` are mean scores, and `size` is in standard deviations of `before`."""

    at: int
    onset: int
    before: float
    after: float
    size: float


class Detector(msgspec.Struct, array_like=True):
    """Watches one outlet's scores under one model. It is fed a day at a time, in order."""

    settled: tuple[float, ...] = _NO_SUMS
    """The power sums of the cells that have left the window."""
    window: bytes = b""
    """The latest cells."""
    day_sizes: list[int] = []
    last_mean: float = 0
    moves: DayMoves = DayMoves()
    rhythm: DailyRhythm = DailyRhythm()

    def update(
        self, times: NDArray[np.int64], scores: Floats, sensitivity: Sensitivity = USUAL_SENSITIVITY
    ) -> Shift | None:
        """Take one day's articles, in order of time, and return the first shift that they prove."""
        window = np.frombuffer(self.window, _CELL)
        powers = powers_of(scores)
        baseline = self._baseline(window, powers, sensitivity.smallest_spread)

        # Wire copy at night and opinion at dawn would look like a shift each day, so such days are shuffled.
        is_shuffled = self.rhythm.is_significant()
        if is_shuffled:
            powers = np.random.default_rng(int(times[0])).permutation(powers)

        day_mean = float(scores.mean())
        distance = abs(day_mean - baseline.mean) / baseline.spread
        weight = article_weight(len(scores), distance, self.day_sizes, self.moves.correlation())
        self._learn_from_day(scores, day_mean, baseline.spread)

        cell_starts = np.arange(0, len(scores), max(1, int(1 / weight)))
        cells = _append_cells(window, times[cell_starts], weight * np.add.reduceat(powers, cell_starts))
        # Row n holds the sums of everything before cell n.
        totals = np.vstack([self.settled, cells["sums"]]).cumsum(axis=0)
        crossing = first_crossing(totals, len(window) + 1, baseline, sensitivity.threshold)
        if crossing is None:
            self._slide_window(cells, totals)
            return None

        # The run that fired was picked for being extreme, so as a baseline it would soon fire the other way.
        self.settled = _NO_SUMS
        self.window = b""
        last_article = len(scores) - 1
        if crossing.end < len(cells) and not is_shuffled:
            last_article = cell_starts[crossing.end - len(window)] - 1
        return _measure_shift(crossing, cells, totals, at=int(times[last_article]))

    def _baseline(self, window: Cells, today: Floats, smallest_spread: float) -> Moments:
        """Return the moments of the earlier scores if they are enough, since a large shift would inflate the spread."""
        older_cells = window["sums"][: -WINDOW // 2]
        newer_cells = window["sums"][-WINDOW // 2 :]
        sums: Floats = older_cells.sum(axis=0, dtype=np.float64) + self.settled
        for later in (newer_cells, today):
            if sums[0] < _ENOUGH_FOR_A_SPREAD:
                sums = sums + later.sum(axis=0, dtype=np.float64)
        return moments_of(sums, smallest_spread)

    def _learn_from_day(self, scores: Floats, day_mean: float, spread: float) -> None:
        self.rhythm = self.rhythm.with_day(scores, day_mean, spread)
        if self.day_sizes:
            move = (day_mean - self.last_mean) / spread
            self.moves = self.moves.with_move(move, len(scores), self.day_sizes[-1])
        self.day_sizes = [*self.day_sizes, len(scores)][-_DAY_SIZES_KEPT:]
        self.last_mean = day_mean

    def _slide_window(self, cells: Cells, totals: Floats) -> None:
        first_kept = max(0, len(cells) - WINDOW)
        settled = totals[first_kept]
        faded = settled * _LONGEST_BASELINE / max(_LONGEST_BASELINE, settled[0])
        self.settled = tuple(faded.tolist())
        self.window = cells[first_kept:].tobytes()


def _append_cells(window: Cells, times: NDArray[np.int64], sums: Floats) -> Cells:
    cells = np.empty(len(window) + len(times), _CELL)
    cells[: len(window)] = window
    cells["time"][len(window) :] = times
    cells["sums"][len(window) :] = sums
    return cells


def _measure_shift(crossing: Crossing, cells: Cells, totals: Floats, at: int) -> Shift:
    before = moments_of(totals[crossing.onset])
    after = moments_of(totals[crossing.end] - totals[crossing.onset])
    return Shift(
        at=at,
        onset=int(cells["time"][crossing.onset]),
        before=before.mean,
        after=after.mean,
        size=(after.mean - before.mean) / before.spread,
    )
