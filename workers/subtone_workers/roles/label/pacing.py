"""Labels records in steps whose size follows the measured cost, so that a turn ends in time with any model."""

import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from subtone_workers.core.labeling import Runners
from subtone_workers.core.records.record import Record
from subtone_workers.core.text.batch import IsOverdue

LONG_TURN_SECONDS = 0.5
"""Enough for a cheap model to label a whole fetch."""
SHORT_TURN_SECONDS = 0.02
"""A fifth of what a cheap model takes for a whole fetch, so that its topic keeps most of the core."""
_GROWTH = 8
_OVERDUE_FACTOR = 2
_SHORTEST_STEP_SECONDS = 1e-6

Step = Callable[[slice, IsOverdue], int]
"""Works on a slice of the records, and returns how many of them it got through: the first ones, and at least one."""


class TurnLength(NamedTuple):
    """In seconds."""

    to_finish: float
    """How long a turn may be if that gets all the records done."""
    otherwise: float


class _Size(NamedTuple):
    records: int
    bytes: int


class Pace:
    """What one topic's records have lately cost.

    A model's cost may go by the record or by the length of the text, so a step is bounded in both.
    """

    def __init__(self) -> None:
        self._versions: list[str] = []
        self._forget()

    def follow(self, runners: Runners) -> None:
        """Start from one record again if these are other models than before."""
        versions = [runner.version for runner in runners]
        if versions != self._versions:
            self._versions = versions
            self._forget()

    def _forget(self) -> None:
        self._last_step = _Size(0, 0)
        self._last_step_seconds = _SHORTEST_STEP_SECONDS
        self._largest_step = _Size(0, 0)

    def take_turn(self, records: Sequence[Record], step: Step, length: TurnLength) -> None:
        """Work through the first records, or all of them if there is time."""
        started_at = time.monotonic()
        done = 0
        while done < len(records):
            elapsed = time.monotonic() - started_at
            seconds = length.otherwise
            if self._expected_size(length.to_finish - elapsed).records >= len(records) - done:
                seconds = length.to_finish
            # A step has a fixed cost, so the last bit of a turn is not worth one.
            if done and elapsed > seconds / 2:
                return
            overdue_at = started_at + _OVERDUE_FACTOR * seconds
            done += self._take_step(records, done, step, seconds - elapsed, overdue_at)

    def _take_step(self, records: Sequence[Record], start: int, step: Step, seconds: float, overdue_at: float) -> int:
        limit = self._step_limit(seconds)
        chosen = records[start : start + limit.records]
        size = _size_of(chosen)
        if size.bytes > limit.bytes:
            chosen = _first_within(chosen, limit.bytes)

        started_at = time.monotonic()
        done = step(slice(start, start + len(chosen)), lambda: time.monotonic() > overdue_at)
        self._last_step_seconds = max(_SHORTEST_STEP_SECONDS, time.monotonic() - started_at)
        if done < size.records:
            size = _size_of(chosen[:done])
        self._last_step = size
        self._largest_step = _Size(*map(max, self._largest_step, size))
        return done

    def _step_limit(self, seconds: float) -> _Size:
        """A few records say little about many, so steps start at one record and grow."""
        expected = self._expected_size(seconds)
        records = min(expected.records, _GROWTH * self._largest_step.records)
        return _Size(max(1, records), min(expected.bytes, _GROWTH * self._largest_step.bytes))

    def _expected_size(self, seconds: float) -> _Size:
        scale = seconds / self._last_step_seconds
        return _Size(int(scale * self._last_step.records), int(scale * self._last_step.bytes))


def _size_of(records: Sequence[Record]) -> _Size:
    values = filter(None, map(attrgetter("value"), records))
    return _Size(len(records), sum(map(len, values)))


def _first_within(records: Sequence[Record], most_bytes: int) -> Sequence[Record]:
    """Return at least one record."""
    bytes_so_far = list(accumulate(len(record.value or b"") for record in records))
    return records[: max(1, bisect_right(bytes_so_far, most_bytes))]
