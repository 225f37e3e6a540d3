"""The monitor's Prometheus metrics."""

import heapq
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge

from subtone_workers.core.drift.outlet import Outlet
from subtone_workers.core.drift.tracker import BatchResult, Tracker
from subtone_workers.core.drift.watched import RECENT_ARTICLES, Watched
from subtone_workers.runtime.metrics import LiveGauge

_ALERT_SECONDS = 86_400
_MOST_ALERT_SERIES = 1000
_SERIES_LABELS = ["outlet", "task", "label"]
_STATISTICS = {
    "mean": "Mean score",
    "median": "Median score",
    "spread": "Standard deviation of the scores",
    "above": "Share of scores above 0.5",
    "below": "Share of scores below 0.5",
}
"""Fields of `Summary`, with their descriptions."""

Samples = dict[tuple[object, ...], float]
"""A gauge's values, by the values of its labels."""


class MonitorMetrics:
    """Counts what each batch did, and reads the gauges from the trackers at each scrape.

    Only the `most_outlets` largest outlets get gauges of their scores.
    """

    def __init__(self, registry: CollectorRegistry, trackers: Callable[[], list[Tracker]], most_outlets: int) -> None:
        self._trackers = trackers
        self._most_outlets = most_outlets
        self._scores = Counter("subtone_drift_scores", "Scores by what became of them", ["outcome"], registry=registry)
        self._alerts = Counter("subtone_drift_alerts", "Alerts published", ["task", "direction"], registry=registry)
        self._evictions = Counter("subtone_drift_evictions", "Outlets forgotten to make room", registry=registry)
        self._register_gauges(registry)

    def count_batch(self, result: BatchResult) -> None:
        self._evictions.inc(result.evictions)
        for outcome, count in result.outcomes.items():
            self._scores.labels(outcome).inc(count)
        for alert in result.alerts:
            self._alerts.labels(alert.task, alert.direction).inc()

    def count_without_outlet(self, scores: int) -> None:
        self._scores.labels("no_outlet").inc(scores)

    def _register_gauges(self, registry: CollectorRegistry) -> None:
        outlets = Gauge("subtone_drift_outlets", "Outlets that this process watches", registry=registry)
        outlets.set_function(lambda: len(self._outlets()))
        alert_labels = [*_SERIES_LABELS, "direction"]
        LiveGauge("subtone_drift", "The size of an alert of the last day", alert_labels, self._alert_sizes, registry)
        LiveGauge("subtone_outlet_articles", "Articles in closed buckets", _SERIES_LABELS, self._counts, registry)
        for statistic, meaning in _STATISTICS.items():
            description = f"{meaning}, over the last {RECENT_ARTICLES} articles"
            read = partial(self._statistic, statistic)
            LiveGauge(f"subtone_outlet_{statistic}", description, _SERIES_LABELS, read, registry)

    def _alert_sizes(self) -> Samples:
        since = time.time() - _ALERT_SECONDS
        sizes: Samples = {}
        for labels, watched in _labeled_series(self._outlets()):
            if watched.alert and watched.alerted_at > since:
                sizes[*labels, watched.alert.direction] = watched.alert.size
        largest = heapq.nlargest(_MOST_ALERT_SERIES, sizes, key=lambda labels: sizes[labels])
        return {labels: sizes[labels] for labels in largest}

    def _counts(self) -> Samples:
        return self._read_largest_outlets(lambda watched: watched.count)

    def _statistic(self, name: str) -> Samples:
        return self._read_largest_outlets(lambda watched: getattr(watched.summary(), name))

    def _read_largest_outlets(self, read: Callable[[Watched], float]) -> Samples:
        largest = heapq.nlargest(self._most_outlets, self._outlets(), key=lambda outlet: outlet.articles)
        samples: Samples = {}
        for labels, watched in _labeled_series(largest):
            if watched.recent:
                samples[labels] = read(watched)
        return samples

    def _outlets(self) -> list[Outlet]:
        outlets: list[Outlet] = []
        for tracker in self._trackers():
            # Scrapes run in another thread, and copying a dictionary is atomic.
            outlets += tracker.outlets.copy().values()
        return outlets


def _labeled_series(outlets: Iterable[Outlet]) -> Iterator[tuple[tuple[str, ...], Watched]]:
    """Yield each series after the values of its metric labels."""
    for outlet in outlets:
        for (task, label), watched in outlet.watched.copy().items():
            yield (outlet.name, task, label), watched
