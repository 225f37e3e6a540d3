"""Metric types that prometheus-client lacks: one that takes many values at once, and one that forgets old series."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString


def new_registry() -> CollectorRegistry:
    disable_created_metrics()
    registry = CollectorRegistry()
    ProcessCollector(namespace="subtone", registry=registry)
    return registry


class BulkHistogram(Collector):
    """A histogram per topic. Observing events one by one would cost a tenth of a worker's time."""

    def __init__(self, name: str, description: str, bounds: Sequence[float], registry: CollectorRegistry) -> None:
        self._name, self._description = name, description
        self._bounds = np.array([*bounds, np.inf])
        self._series: dict[str, tuple[NDArray[np.intp], float]] = {}
        registry.register(self)

    def observe(self, topic: str, values: NDArray[np.float64]) -> None:
        added = np.bincount(self._bounds.searchsorted(values), minlength=len(self._bounds))
        counts, total = self._series.get(topic, (0, 0.0))
        self._series[topic] = (counts + added, total + values.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._description, labels=["topic"])
        for topic, (counts, total) in self._series.copy().items():
            buckets = zip(map(floatToGoString, self._bounds), counts.cumsum().tolist(), strict=True)
            family.add_metric([topic], list(buckets), total)
        yield family


class LiveGauge(Collector):
    """A gauge whose series are whatever `read` returns at each scrape."""

    def __init__(
        self,
        name: str,
        description: str,
        labels: Sequence[str],
        read: Callable[[], Mapping[tuple[object, ...], float]],
        registry: CollectorRegistry,
    ) -> None:
        self._name, self._description, self._labels, self._read = name, description, labels, read
        registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self._name, self._description, labels=self._labels)
        for labels, value in self._read().items():
            family.add_metric(list(map(str, labels)), value)
        yield family
