"""The metrics that every role has."""

import time
from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np
from prometheus_client import Counter, Histogram

from subtone_workers.core.records.record import Partition, Record
from subtone_workers.runtime.loop.role import Role
from subtone_workers.runtime.metrics import BulkHistogram, LiveGauge, Series

_BATCH_SIZE_BUCKETS = (1, 4, 16, 64, 256, 1024, 4096, 16384)
_LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class LoopMetrics:
    def __init__(self, role: Role) -> None:
        self.lag: Mapping[Partition, int] = {}
        self._role = role
        registry = role.registry
        self._events = Counter("subtone_events", "Input records processed", ["topic"], registry=registry)
        self._offset_resets = Counter(
            "subtone_offset_resets",
            "Times that the offset to read next no longer existed",
            ["topic"],
            registry=registry,
        )
        self._batch_size = Histogram(
            "subtone_batch_size", "Records in a batch", ["topic"], buckets=_BATCH_SIZE_BUCKETS, registry=registry
        )
        self._latency = BulkHistogram(
            "subtone_latency_seconds", "From an input's timestamp to its confirmed output", _LATENCY_BUCKETS, registry
        )
        LiveGauge("subtone_lag", "Records past the committed offset", ["topic", "partition"], self._read_lag, registry)
        LiveGauge(
            "subtone_paused_partitions",
            "Partitions that wait behind a flood of bad records",
            ["topic"],
            self._read_paused,
            registry,
        )
        for topic in role.inputs:
            self._events.labels(topic)
            self._offset_resets.labels(topic)

    def count_batch(self, topic: str, records: Sequence[Record]) -> None:
        self._events.labels(topic).inc(len(records))
        self._batch_size.labels(topic).observe(len(records))
        timestamps_ms = np.fromiter(map(attrgetter("timestamp"), records), np.int64, len(records))
        sent_at = timestamps_ms[timestamps_ms > 0] / 1000
        self._latency.observe(topic, np.maximum(0, time.time() - sent_at))

    def count_offset_reset(self, topic: str) -> None:
        self._offset_resets.labels(topic).inc()

    def _read_lag(self) -> Series:
        return {tuple(partition): lag for partition, lag in self.lag.items()}

    def _read_paused(self) -> Series:
        # A scrape runs in another thread than the loop, which may change the mapping meanwhile.
        paused = list(self._role.flood_guard.paused)
        topics = [partition.topic for partition in paused]
        return {(topic,): topics.count(topic) for topic in self._role.inputs}
