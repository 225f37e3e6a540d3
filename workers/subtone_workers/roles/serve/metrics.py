"""What the server tells Prometheus of its requests, beside a worker's metrics of labels and models."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Histogram

from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.labeling import Runners
from subtone_workers.runtime.label_metrics import LabelMetrics
from subtone_workers.runtime.metrics import LiveGauge, Series

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_BATCH_SIZES = (1, 4, 16, 64, 256, 1024, 4096)


class ServeMetrics:
    def __init__(self, registry: CollectorRegistry, queued_bytes: Counter[str]) -> None:
        self._queued_bytes = queued_bytes
        self._labels = LabelMetrics(registry)
        seconds = Histogram(
            "subtone_http_request_seconds", "Time to answer", ["route", "status"], buckets=_SECONDS, registry=registry
        )
        self._seconds_of = cache(seconds.labels)
        batch_sizes = Histogram(
            "subtone_http_batch_size", "Events labeled at once", ["task"], buckets=_BATCH_SIZES, registry=registry
        )
        self._batch_sizes_of = cache(batch_sizes.labels)
        LiveGauge("subtone_http_queued_bytes", "Room taken by unanswered requests", ["task"], self._queues, registry)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds_of(route, int(status)).observe(seconds)

    def count_batch(self, runners: Runners, published: Sequence[LabeledEvent], decoder: EventDecoder) -> None:
        self._labels.count_dropped_fields("/v1/label", decoder)
        if not published:
            return
        for runner in runners:
            self._labels.count_labels(runner.task, published)
            self._batch_sizes_of(runner.task).observe(len(published))

    def _queues(self) -> Series:
        # A copy, since a scrape runs in another thread.
        return {(task,): size for task, size in dict(self._queued_bytes).items()}
