"""Metric types that prometheus-client lacks: one that takes many values at once, and one that forgets old series."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

Series = Mapping[tuple[object, ...], float]
"""A gauge's value for each combination of labels."""


def new_registry() -> CollectorRegistry:
    disable_created_metrics()
    registry = CollectorRegistry()
    ProcessCollector(namespace="subtone", registry=registry)
    return registry


class _Observations(NamedTuple):
    bucket_counts: NDArray[np.intp]
    total: float


class BulkHistogram(Collector):
    """A histogram per topic. Observing events one by one would cost a tenth of a worker's time."""

    def __init__(self, name: str, description: str, bounds: Sequence[float], registry: CollectorRegistry) -> None:
        self._name = name
        self._description = description
        self._bounds = np.array([*bounds, np.inf])
        self._series: dict[str, _Observations] = {}
        registry.register(self)

    def observe(self, topic: str, values: NDArray[np.float64]) -> None:
        buckets = self._bounds.searchsorted(values)
        bucket_counts = np.bincount(buckets, minlength=len(self._bounds))
        total = values.sum()
        earlier = self._series.get(topic)
        if earlier:
            bucket_counts += earlier.bucket_counts
            total += earlier.total
        # Replaced as one, since a scrape runs in another thread.
        self._series[topic] = _Observations(bucket_counts, total)

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._description, labels=["topic"])
        bounds = [floatToGoString(bound) for bound in self._bounds]
        for topic, observations in self._series.copy().items():
            cumulative_counts = observations.bucket_counts.cumsum().tolist()
            buckets = list(zip(bounds, cumulative_counts, strict=True))
            family.add_metric([topic], buckets, observations.total)
        yield family


class LiveGauge(Collector):
    """A gauge whose series are whatever `read` returns at each scrape."""

    def __init__(
        self,
        name: str,
        description: str,
        labels: Sequence[str],
        read: Callable[[], Series],
        registry: CollectorRegistry,
    ) -> None:
        self._name = name
        self._description = description
        self._labels = labels
        self._read = read
        registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self._name, self._description, labels=self._labels)
        for labels, value in self._read().items():
            family.add_metric(list(map(str, labels)), value)
        yield family
