"""Holds each outlet's articles until a watermark closes their bucket, and then tests them for drift.

Time here is the second in which a record reached Kafka. Nothing depends on a clock or on the size of a batch.
"""

import heapq
import math
from collections import defaultdict
from statistics import median_low
from typing import Literal

import msgspec
import numpy as np

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.labeled import supersedes
from subtone_schemas.readers import DriftSettings
from subtone_workers.drift.points import Scored
from subtone_workers.drift.series import Point, Series, Summary

RECENT_ARTICLES = 200
_MOST_OPEN = 200_000
_LONGEST_HOLD = 3600
_FORGETTING_SECONDS = 30 * 86_400
_SCORE_STEPS = 10_000

Outcome = Literal["counted", "repeat", "late", "undated", "unscored"]


def _watermark(newest: int, settings: DriftSettings) -> int:
    """Return the start of the first bucket that an article of this time leaves open."""
    length = 3600 * settings.bucket_hours
    return (newest - 3600 * settings.lateness_hours) // length * length


class Watched(msgspec.Struct):
    """A series, with what the metrics tell of it."""

    series: Series
    count: int = 0
    recent: bytes = b""
    alert: DriftAlert | None = None
    alerted_at: int = 0

    def add(self, outlet: str, points: list[Point], bucket_seconds: int, second: int) -> list[DriftAlert]:
        points.sort(key=lambda each: (each.time, each.id))
        self.count += len(points)
        added = np.array([round(each.score * _SCORE_STEPS) for each in points[-RECENT_ARTICLES:]], "<u2")
        self.recent = (self.recent + added.tobytes())[-added.itemsize * RECENT_ARTICLES :]
        if alerts := list(self.series.add(outlet, points, bucket_seconds)):
            self.alert, self.alerted_at = alerts[-1], second
        return alerts

    def summary(self) -> Summary:
        return Summary.of(np.frombuffer(self.recent, "<u2") / _SCORE_STEPS)


class Outlet(msgspec.Struct):
    name: str
    articles: int = 0
    heard_at: int = 0
    checked_at: int = 0
    open: dict[tuple[str, str], Scored] = {}
    straggling: tuple[int, int] = (0, 0)
    """When the latest run of articles from behind the watermark began, and when it last went on."""
    newest: dict[int, int] = {}
    """The latest publication time that came in each recent second."""
    settled: int = 0
    """The latest publication time that came at least `settle_seconds` ago."""
    closed_until: int = 0
    watched: dict[tuple[str, str], Watched] = {}

    @property
    def standing(self) -> float:
        return math.log1p(self.articles) + self.heard_at / _FORGETTING_SECONDS

    def add(self, scored: Scored, second: int, settings: DriftSettings) -> Outcome:
        self.heard_at = second
        known = self.open.get((scored.task, scored.id))
        if known and not supersedes(scored.precedence, known.precedence):
            return "repeat"
        if not scored.scores or scored.time is None or scored.time < self.closed_until:
            self.open.pop((scored.task, scored.id), None)
            return "unscored" if not scored.scores else "undated" if scored.time is None else "late"
        self.open[scored.task, scored.id] = scored
        if scored.time < _watermark(max([self.settled, *self.newest.values()]), settings):
            self.straggling = self.straggling[0] if self._is_held(second, settings) else second, second
        self.newest[second] = max(self.newest.get(second, 0), min(scored.time, second))
        self.articles += not known
        return "repeat" if known else "counted"

    def is_due(self, second: int, settings: DriftSettings) -> bool:
        return self.checked_at < min(second, self.heard_at + settings.settle_seconds)

    def close(self, second: int, settings: DriftSettings) -> list[DriftAlert]:
        """Close the buckets that the watermark has passed."""
        self.checked_at = second
        # Partitions of a backlog are labeled at different speeds, so an article moves the watermark only after a while.
        for arrival in [each for each in self.newest if each <= second - settings.settle_seconds]:
            self.settled = max(self.settled, self.newest.pop(arrival))
        length, until = 3600 * settings.bucket_hours, _watermark(self.settled, settings)
        if len(self.open) > _MOST_OPEN:
            until = (median_low(each.time or 0 for each in self.open.values()) // length + 1) * length
        elif until <= self.closed_until or self._is_held(second, settings):
            return []
        self.closed_until = until
        return self._test(length, second)

    def _is_held(self, second: int, settings: DriftSettings) -> bool:
        """While a history pours in, in whatever order, nothing closes."""
        began, went_on = self.straggling
        return second < min(went_on + settings.settle_seconds, began + _LONGEST_HOLD)

    def _test(self, length: int, second: int) -> list[DriftAlert]:
        points = defaultdict(list)
        for key, scored in list(self.open.items()):
            if scored.time and scored.time < self.closed_until:
                del self.open[key]
                for label, score in scored.scores.items():
                    points[scored.task, label].append(Point(scored.time, scored.id, score, scored.model))
        return [
            alert
            for key, closed in points.items()
            for alert in self.watched.setdefault(key, Watched(Series(*key))).add(self.name, closed, length, second)
        ]


class Tracker(msgspec.Struct):
    """The outlets of one partition, by folded name."""

    outlets: dict[str, Outlet] = {}

    def meet(self, name: str) -> Outlet:
        return self.outlets.get(name.casefold()) or self.outlets.setdefault(name.casefold(), Outlet(name))

    def make_room(self, most: int) -> list[Outlet]:
        """Remove the outlets that are smallest and longest silent, so that junk names cannot push real ones out."""
        if len(self.outlets) < most:
            return []
        surplus = len(self.outlets) - most + 1 + most // 50
        weakest = heapq.nsmallest(surplus, self.outlets, lambda key: (self.outlets[key].standing, key))
        return [self.outlets.pop(key) for key in weakest]
