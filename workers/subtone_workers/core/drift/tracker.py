"""The outlets of one partition: hands each its articles, closes their buckets, and bounds their number."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.command_settings import DriftSettings
from subtone_workers.core.drift.outlet import ArticleOutcome, Outlet
from subtone_workers.core.drift.scored import Scored

_FORGETTING_SECONDS = 30 * 86_400
"""An outlet that has been silent this long ranks like one with e times fewer articles."""
_EVICTION_BATCH_DIVISOR = 50
"""Each eviction ranks all outlets, so it frees this fraction of the room at once."""
_CAPACITY_MARGIN = 5
"""In standard deviations of a partition's number of outlets."""


class Arrival(msgspec.Struct, gc=False):
    """An article's scores, with the second in which they reached Kafka."""

    second: int
    outlet_key: str
    outlet_name: str
    scores: list[Scored]


@dataclass
class BatchResult:
    alerts: list[DriftAlert] = field(default_factory=list)
    outcomes: Counter[ArticleOutcome] = field(default_factory=Counter)
    evictions: int = 0
    state_changed: bool = False


class Tracker(msgspec.Struct):
    outlets: dict[str, Outlet] = {}
    """By folded name."""

    def update(self, arrivals: Iterable[Arrival], second: int, capacity: int, settings: DriftSettings) -> BatchResult:
        """Take the articles that came before this second, in order, and close the buckets that are due by then."""
        result = BatchResult()
        for arrival in arrivals:
            if arrival.outlet_key not in self.outlets:
                self._admit(arrival, capacity, settings, result)
            self._add(arrival, settings, result)
        for outlet in self.outlets.values():
            _close_if_due(outlet, second, settings, result)
        return result

    def _admit(self, arrival: Arrival, capacity: int, settings: DriftSettings, result: BatchResult) -> None:
        for evicted in self._make_room(capacity):
            _close_if_due(evicted, arrival.second, settings, result)
            result.evictions += 1
        self.outlets[arrival.outlet_key] = Outlet(arrival.outlet_name)

    def _add(self, arrival: Arrival, settings: DriftSettings, result: BatchResult) -> None:
        outlet = self.outlets[arrival.outlet_key]
        _close_if_due(outlet, arrival.second, settings, result)
        outlet.checked_at = max(outlet.checked_at, arrival.second)
        for scored in arrival.scores:
            outcome = outlet.add(scored, outlet.checked_at, settings)
            result.outcomes[outcome] += 1
        result.state_changed = True

    def _make_room(self, capacity: int) -> list[Outlet]:
        """Remove the outlets that are smallest and longest silent, so that junk names cannot push real ones out."""
        if len(self.outlets) < capacity:
            return []
        surplus = len(self.outlets) - capacity + 1 + capacity // _EVICTION_BATCH_DIVISOR
        weakest = heapq.nsmallest(surplus, self.outlets, lambda key: (_priority(self.outlets[key]), key))
        return [self.outlets.pop(key) for key in weakest]


def partition_capacity(max_outlets: int, partitions: int) -> int:
    """Return how many outlets one partition may hold. Hashing spreads them unevenly, so it is more than the average."""
    average = max_outlets / max(1, partitions)
    with_margin = math.ceil(average + _CAPACITY_MARGIN * math.sqrt(average))
    return min(max_outlets, with_margin)


def _close_if_due(outlet: Outlet, second: int, settings: DriftSettings, result: BatchResult) -> None:
    if outlet.is_due(second, settings):
        result.alerts += outlet.close(second, settings)
        result.state_changed = True


def _priority(outlet: Outlet) -> float:
    return math.log1p(outlet.articles) + outlet.heard_at / _FORGETTING_SECONDS
