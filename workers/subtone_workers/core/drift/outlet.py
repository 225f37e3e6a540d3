"""Holds an outlet's articles until a watermark closes their bucket, and then tests them for drift.

There are two kinds of time here. A `time` is when an article was published, and a `second` is when a record reached
Kafka. Nothing depends on a clock or on the size of a batch.
"""

from collections import defaultdict
from collections.abc import Container
from itertools import groupby
from statistics import median_low
from typing import Literal, NamedTuple

import msgspec

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.command_settings import DriftSettings
from subtone_workers.core.drift.buckets import bucket_end, bucket_seconds, watermark
from subtone_workers.core.drift.cusum import WARM_UP
from subtone_workers.core.drift.scored import Scored
from subtone_workers.core.drift.series import Point, Series
from subtone_workers.core.drift.shortlist import Shortlist
from subtone_workers.core.drift.watched import Watched
from subtone_workers.core.records.order import Version, latest_per_log

_MOST_OPEN_SCORES = 200_000
_LONGEST_HOLD_SECONDS = 3600
_IMPORT_BUCKETS = 7
"""An article that is dated this far behind its outlet's newest is taken for part of an import."""
_LONGEST_IMPORT_PAUSE = 15
"""In units of `settle_seconds`."""
_decode_scores = msgspec.msgpack.Decoder(list[Scored]).decode

ArticleOutcome = Literal["counted", "repeat", "late", "undated", "unscored"]
ArticleKey = tuple[str, str]
"""A task and an article's id."""
SeriesKey = tuple[str, str]
"""A task and a label."""


class Stragglers(NamedTuple):
    """A run of articles from behind the watermark: the seconds in which the first and the last of them came."""

    first: int = 0
    last: int = 0


class Outlet(msgspec.Struct):
    name: str
    articles: int = 0
    heard_at: int = 0
    """The second of the last article."""
    checked_at: int = 0
    """The last second in which buckets could close."""
    open: dict[ArticleKey, Scored] = {}
    """The latest version of each article whose bucket is open."""
    straggling: Stragglers = Stragglers()
    newest: dict[int, int] = {}
    """The latest publication time that came in each recent second."""
    settled: int = 0
    """The latest publication time that came at least `settle_seconds` ago."""
    closed_until: int = 0
    watched: dict[SeriesKey, Watched] = {}
    rivals: dict[ArticleKey, list[Scored]] = {}
    """The versions of an open article that came by other partitions than its latest."""
    history_until: int = 0
    """The latest publication time of an import that is under way."""
    first_tested: bytes = b""
    """All the scores that were tested, while they are few enough to be tested again behind an import."""
    shortlists: dict[str, Shortlist] = {}
    """By task."""

    def add(self, scored: Scored, second: int, settings: DriftSettings) -> ArticleOutcome:
        """Put an article in its bucket, unless a later version of it is there."""
        self.heard_at = second
        if scored.scores and scored.time and scored.time < self.closed_until:
            self._reopen_for(scored.time, settings)
        key = (scored.task, scored.id)
        known = self.open.pop(key, None)
        rivals = self.rivals.pop(key, [])
        if known:
            rivals = _contenders([*rivals, known, scored])
            scored = rivals.pop()

        if not scored.scores:
            return "unscored"
        if scored.time is None:
            return "undated"
        if scored.time < self.closed_until:
            return "late"

        self.open[key] = scored
        if rivals:
            self.rivals[key] = rivals
        self._note_arrival(scored.time, second, settings, is_repeat=known is not None)
        if known:
            return "repeat"
        self.articles += 1
        return "counted"

    def take_open(self, other: "Outlet") -> None:
        """Take over the open articles of another spelling of this outlet, unless they are late here."""
        for key, scored in other.open.items():
            if (scored.time or 0) >= self.closed_until:
                self.open.setdefault(key, scored)

    def is_due(self, second: int, settings: DriftSettings) -> bool:
        """Return whether buckets may have become ready to close since the last check."""
        return self.checked_at < min(second, self.heard_at + settings.settle_seconds)

    def close(self, second: int, settings: DriftSettings) -> list[DriftAlert]:
        """Close the buckets that the watermark has passed, and test their articles."""
        self.checked_at = second
        self._settle(second, settings)
        if len(self.open) > _MOST_OPEN_SCORES:
            median_time = median_low(scored.time or 0 for scored in self.open.values())
            return self._close_until(bucket_end(median_time, settings), second, settings)
        until = self._watermark(settings)
        if until <= self.closed_until or self._is_held_open(second, settings):
            return []
        return self._close_until(until, second, settings)

    def _note_arrival(self, time: int, second: int, settings: DriftSettings, *, is_repeat: bool) -> None:
        """Keep track of the newest publication time, of imports and of stragglers."""
        newest = max([self.settled, *self.newest.values()])
        import_gap = _IMPORT_BUCKETS * bucket_seconds(settings)
        longest_pause = _LONGEST_IMPORT_PAUSE * settings.settle_seconds
        import_has_ended = time > newest + import_gap or second > self.straggling.last + longest_pause
        if import_has_ended:
            self.history_until = 0
        # An edit of an old article would pass for an import that has paused, and hold every later bucket open.
        if not is_repeat and time < watermark(self.settled, settings) - import_gap:
            self.history_until = max(self.history_until, time)
        if time < watermark(newest, settings):
            self._note_straggler(second, settings)
        self.newest[second] = max(self.newest.get(second, 0), min(time, second))

    def _note_straggler(self, second: int, settings: DriftSettings) -> None:
        if not self._is_held_open(second, settings):
            self.straggling = Stragglers(first=second, last=second)
        elif second != self.straggling.last:
            self.straggling = Stragglers(first=self.straggling.first, last=second)

    def _is_held_open(self, second: int, settings: DriftSettings) -> bool:
        """Return whether stragglers keep coming. While a history pours in, in whatever order, nothing closes."""
        stragglers = self.straggling
        return second < min(stragglers.last + settings.settle_seconds, stragglers.first + _LONGEST_HOLD_SECONDS)

    def _settle(self, second: int, settings: DriftSettings) -> None:
        # Partitions of a backlog are labeled at different speeds, so an article moves the watermark only after a while.
        for arrival in list(self.newest):
            if arrival <= second - settings.settle_seconds:
                self.settled = max(self.settled, self.newest.pop(arrival))

    def _watermark(self, settings: DriftSettings) -> int:
        live_watermark = watermark(self.settled, settings)
        import_gap = _IMPORT_BUCKETS * bucket_seconds(settings)
        # An import that pauses has not caught up with the few live articles that came beside it.
        if 0 < self.history_until < live_watermark - 2 * import_gap:
            return watermark(self.history_until, settings)
        return live_watermark

    def _close_until(self, until: int, second: int, settings: DriftSettings) -> list[DriftAlert]:
        closing = [scored for scored in self.open.values() if (scored.time or 0) < until]
        if not closing:
            return []
        self._keep_if_few(closing)
        # Empty buckets after the last one stay open, since an article far ahead says nothing of them.
        last_time = max(scored.time or 0 for scored in closing)
        self.closed_until = bucket_end(last_time, settings)
        for scored in closing:
            key = (scored.task, scored.id)
            del self.open[key]
            self.rivals.pop(key, None)

        alerts = []
        for day in _days_by_task(closing, settings):
            alerts += self._test_day(day, second, settings)
        return alerts

    def _test_day(self, day: list[Scored], second: int, settings: DriftSettings) -> list[DriftAlert]:
        """Test one task's articles of one bucket."""
        task = day[0].task
        shortlist = self.shortlists.setdefault(task, Shortlist())
        shortlist.observe(day)
        sensitivity = max(map(shortlist.sensitivity, day))
        points_by_label = _points_by_label(day, shortlist)
        alerts = []
        for label, points in points_by_label.items():
            watched = self.watched.setdefault((task, label), Watched(Series(task, label)))
            alerts += watched.add(self.name, points, bucket_seconds(settings), second, sensitivity)
        if all(map(shortlist.applies_to, day)):
            self._drop_other_series(task, points_by_label.keys())
        shortlist.count_day(day)
        return alerts

    def _drop_other_series(self, task: str, kept_labels: Container[str]) -> None:
        for series_task, label in list(self.watched):
            if series_task == task and label not in kept_labels:
                del self.watched[task, label]

    def _all_tested(self) -> list[Scored] | None:
        """Return every score that was tested so far, or None if they were too many to keep."""
        if self.first_tested:
            return _decode_scores(self.first_tested)
        if self.watched or self.shortlists:
            return None
        return []

    def _keep_if_few(self, closing: list[Scored]) -> None:
        tested = self._all_tested()
        if tested is None:
            return
        tested += closing
        article_ids = {scored.id for scored in tested}
        if len(article_ids) <= WARM_UP:
            self.first_tested = msgspec.msgpack.encode(tested)
        else:
            self.first_tested = b""

    def _reopen_for(self, time: int, settings: DriftSettings) -> None:
        """Start again if this article is from a bucket before all that were tested, and those are still at hand."""
        tested = self._all_tested()
        if tested is None:
            return
        end = bucket_end(time, settings)
        if any((scored.time or 0) < end for scored in tested):
            return
        reopened = {(scored.task, scored.id): scored for scored in tested}
        self.open = reopened | self.open
        self.watched = {}
        self.shortlists = {}
        self.first_tested = b""
        self.closed_until = 0


def _contenders(versions: list[Scored]) -> list[Scored]:
    """Return the versions of an article that may yet be its latest. The one that is so now is last."""
    kept = latest_per_log([Version(scored.position, scored) for scored in versions])
    # Ordering may have raised their timestamps.
    return [msgspec.structs.replace(version.content, position=version.position) for version in kept]


def _days_by_task(articles: list[Scored], settings: DriftSettings) -> list[list[Scored]]:
    """Return the articles of each task and bucket, in an order that does not depend on that of their arrival."""

    def task_and_bucket(scored: Scored) -> tuple[str, int]:
        return scored.task, bucket_end(scored.time or 0, settings)

    ordered = sorted(articles, key=lambda scored: (task_and_bucket(scored), scored.model, scored.id))
    return [list(day) for _, day in groupby(ordered, task_and_bucket)]


def _points_by_label(articles: list[Scored], shortlist: Shortlist) -> dict[str, list[Point]]:
    points = defaultdict(list)
    for scored in articles:
        for label, score in shortlist.followed_scores(scored).items():
            points[label].append(Point(scored.time or 0, scored.id, score, scored.model))
    return points
