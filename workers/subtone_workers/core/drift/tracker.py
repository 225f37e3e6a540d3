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
from subtone_schemas.features import DriftSettings
from subtone_workers.core.drift.detector import WARM_UP
from subtone_workers.core.drift.points import Scored, contending
from subtone_workers.core.drift.series import Point, Series, Summary

RECENT_ARTICLES = 200
_MOST_OPEN = 200_000
_LONGEST_HOLD = 3600
_FORGETTING_SECONDS = 30 * 86_400
_SCORE_STEPS = 10_000
_HISTORY_BUCKETS = 7
"""An article that is dated this far behind its outlet's newest is taken for part of an import."""
_LONGEST_IMPORT_PAUSE = 15
"""In units of `settle_seconds`."""
_decode_scores = msgspec.msgpack.Decoder(list[Scored]).decode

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
    rivals: dict[tuple[str, str], list[Scored]] = {}
    """The versions of an open article that came by other partitions than its latest."""
    history_until: int = 0
    """The latest publication time of an import that is under way."""
    first_tested: bytes = b""
    """All the scores that were tested, while they are few enough to be tested again behind an import."""

    @property
    def standing(self) -> float:
        return math.log1p(self.articles) + self.heard_at / _FORGETTING_SECONDS

    def add(self, scored: Scored, second: int, settings: DriftSettings) -> Outcome:
        self.heard_at = second
        if scored.scores and scored.time and scored.time < self.closed_until:
            self._reopen_for(scored.time, settings)
        key = scored.task, scored.id
        known = self.open.pop(key, None)
        rivals = self.rivals.pop(key, [])
        if known:
            *rivals, scored = contending([*rivals, known, scored])
        if not scored.scores:
            return "unscored"
        if scored.time is None:
            return "undated"
        if scored.time < self.closed_until:
            return "late"
        self.open[key] = scored
        if rivals:
            self.rivals[key] = rivals
        self._note_time(scored.time, second, settings)
        self.articles += not known
        return "repeat" if known else "counted"

    def take_open(self, other: "Outlet") -> None:
        for key, scored in other.open.items():
            if (scored.time or 0) >= self.closed_until:
                self.open.setdefault(key, scored)

    def is_due(self, second: int, settings: DriftSettings) -> bool:
        return self.checked_at < min(second, self.heard_at + settings.settle_seconds)

    def close(self, second: int, settings: DriftSettings) -> list[DriftAlert]:
        """Close the buckets that the watermark has passed."""
        self.checked_at = second
        # Partitions of a backlog are labeled at different speeds, so an article moves the watermark only after a while.
        for arrival in [each for each in self.newest if each <= second - settings.settle_seconds]:
            self.settled = max(self.settled, self.newest.pop(arrival))
        length = 3600 * settings.bucket_hours
        until = _watermark(self.settled, settings)
        # An import that pauses has not caught up with the few live articles that came beside it.
        if 0 < self.history_until < until - 2 * _HISTORY_BUCKETS * length:
            until = _watermark(self.history_until, settings)
        if len(self.open) > _MOST_OPEN:
            until = (median_low(each.time or 0 for each in self.open.values()) // length + 1) * length
        elif until <= self.closed_until or self._is_held(second, settings):
            return []
        closing = [scored for scored in self.open.values() if (scored.time or 0) < until]
        return self._test(closing, length, second) if closing else []

    def _note_time(self, time: int, second: int, settings: DriftSettings) -> None:
        newest = max([self.settled, *self.newest.values()])
        leap = _HISTORY_BUCKETS * 3600 * settings.bucket_hours
        began, went_on = self.straggling
        if time > newest + leap or second > went_on + _LONGEST_IMPORT_PAUSE * settings.settle_seconds:
            self.history_until = 0
        if time < _watermark(self.settled, settings) - leap:
            self.history_until = max(self.history_until, time)
        if time < _watermark(newest, settings):
            self.straggling = began if self._is_held(second, settings) else second, second
        self.newest[second] = max(self.newest.get(second, 0), min(time, second))

    def _is_held(self, second: int, settings: DriftSettings) -> bool:
        """While a history pours in, in whatever order, nothing closes."""
        began, went_on = self.straggling
        return second < min(went_on + settings.settle_seconds, began + _LONGEST_HOLD)

    def _reopen_for(self, time: int, settings: DriftSettings) -> None:
        """Start again if this article is older than all that were tested, and those are still at hand."""
        tested = _decode_scores(self.first_tested) if self.first_tested else []
        if self.watched and not tested:
            return
        length = 3600 * settings.bucket_hours
        if all(time // length < (scored.time or 0) // length for scored in tested):
            self.open = {(scored.task, scored.id): scored for scored in tested} | self.open
            self.watched = {}
            self.first_tested = b""
            self.closed_until = 0

    def _test(self, closing: list[Scored], length: int, second: int) -> list[DriftAlert]:
        self._keep_if_few(closing)
        # Empty buckets after the last one stay open, since an article far ahead says nothing of them.
        self.closed_until = (max(scored.time or 0 for scored in closing) // length + 1) * length
        points = defaultdict(list)
        for scored in closing:
            del self.open[scored.task, scored.id]
            self.rivals.pop((scored.task, scored.id), None)
            for label, score in scored.scores.items():
                points[scored.task, label].append(Point(scored.time or 0, scored.id, score, scored.model))
        alerts = []
        for key, closed in points.items():
            watched = self.watched.setdefault(key, Watched(Series(*key)))
            alerts += watched.add(self.name, closed, length, second)
        return alerts

    def _keep_if_few(self, closing: list[Scored]) -> None:
        if self.watched and not self.first_tested:
            return
        tested = [*(_decode_scores(self.first_tested) if self.first_tested else ()), *closing]
        is_few = len({scored.id for scored in tested}) <= WARM_UP
        self.first_tested = msgspec.msgpack.encode(tested) if is_few else b""


class Tracker(msgspec.Struct):
    """The outlets of one partition, by folded name."""

    outlets: dict[str, Outlet] = {}

    def meet(self, key: str, name: str) -> Outlet:
        return self.outlets.get(key) or self.outlets.setdefault(key, Outlet(name))

    def make_room(self, most: int) -> list[Outlet]:
        """Remove the outlets that are smallest and longest silent, so that junk names cannot push real ones out."""
        if len(self.outlets) < most:
            return []
        surplus = len(self.outlets) - most + 1 + most // 50
        weakest = heapq.nsmallest(surplus, self.outlets, lambda key: (self.outlets[key].standing, key))
        return [self.outlets.pop(key) for key in weakest]
