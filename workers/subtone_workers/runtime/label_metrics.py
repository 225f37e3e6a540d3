"""What a worker or a server tells Prometheus of its labels and its models."""

import collections
import logging
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter, itemgetter

import msgspec
from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.records.record import Outgoing
from subtone_workers.runtime.metrics import LiveGauge
from subtone_workers.runtime.models.serving import FollowedTask

log = logging.getLogger(__name__)
Series = dict[tuple[object, ...], float]
MOST_LABEL_SERIES = 200
"""For each task."""
OTHER_LABELS = "(other)"


class LabelMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        labels = Counter("subtone_labels", "Labels published", ["task", "label"], registry=registry)
        # Finding a series takes longer than adding to it.
        self._count_of_label = cache(labels.labels)
        self._abstentions = Counter(
            "subtone_abstentions", "Abstentions published", ["task", "reason"], registry=registry
        )
        self._tiers = Counter(
            "subtone_tier_results",
            "A cascade's results, by tier",
            ["task", "tier"],
            registry=registry,
        )
        self._dropped_fields = Counter(
            "subtone_dropped_fields", "Values that could not be read", ["topic", "field"], registry=registry
        )
        self._routed = Counter(
            "subtone_routed_events", "Events copied to a route's topic", ["kind", "topic"], registry=registry
        )
        self._labels_with_series: dict[str, set[str]] = collections.defaultdict(set)
        self._warned_of: set[tuple[str, str]] = set()

    def count_labels(self, task: str, published: Sequence[LabeledEvent]) -> None:
        """Count a batch. One model labeled all of it, so its first result tells which fields they have."""
        if not published:
            return
        # `map` and `Counter` go through the batch without a step of Python for each event.
        results = list(map(itemgetter(task), map(attrgetter("labels"), published)))
        label_counts = collections.Counter(map(attrgetter("label"), results))
        has_abstentions = label_counts.pop(None, 0)
        if results[0].is_multi_label:
            label_counts = collections.Counter(chain.from_iterable(map(attrgetter("labels"), results)))
        self._add_label_counts(task, label_counts)
        if has_abstentions:
            reason_counts = collections.Counter(filter(None, map(attrgetter("abstained"), results)))
            for reason, count in reason_counts.items():
                self._abstentions.labels(task, reason).inc(count)
        if results[0].tier is not msgspec.UNSET:
            for tier, count in collections.Counter(map(attrgetter("tier"), results)).items():
                self._tiers.labels(task, tier).inc(count)

    def _add_label_counts(self, task: str, counts: collections.Counter[str]) -> None:
        """The first labels to be published get series of their own, and those tend to be the common ones."""
        with_series = self._labels_with_series[task]
        others = 0
        for label, count in counts.most_common():
            if len(with_series) < MOST_LABEL_SERIES:
                with_series.add(label)
            if label in with_series:
                self._count_of_label(task, label).inc(count)
            else:
                others += count
        if others:
            self._count_of_label(task, OTHER_LABELS).inc(others)

    def count_copies(self, kind: str, copies: Mapping[str, Sequence[Outgoing]]) -> None:
        """Tombstones go to every route, and are not counted."""
        for topic, outputs in copies.items():
            self._routed.labels(kind, topic).inc(sum(value is not None for _, value, _ in outputs))

    def count_dropped_fields(self, topic: str, decoder: EventDecoder) -> None:
        """Take over the decoder's counts, and warn the first time that a field is dropped."""
        for field, count in decoder.dropped.items():
            self._dropped_fields.labels(topic, field).inc(count)
            if (topic, field) not in self._warned_of:
                self._warned_of.add((topic, field))
                log.warning("A record on %s %s. Such values are left out", topic, decoder.fields.why_dropped[field])
        decoder.dropped.clear()


class ModelMetrics:
    """Gauges that look at the tasks at each scrape."""

    def __init__(self, tasks: Sequence[FollowedTask], registry: CollectorRegistry) -> None:
        self._tasks = tasks
        LiveGauge("subtone_model_info", "The models in use", ["task", "role", "version"], self._versions, registry)
        LiveGauge(
            "subtone_model_behind", "1 while the store's model cannot be loaded", ["task"], self._behind, registry
        )

    def _versions(self) -> Series:
        series: Series = {}
        for task in self._tasks:
            served = task.served
            series[task.task, "live", served.live.version] = 1
            if served.shadow:
                series[task.task, "shadow", served.shadow.version] = 1
        return series

    def _behind(self) -> Series:
        return {(task.task,): task.is_behind for task in self._tasks}
