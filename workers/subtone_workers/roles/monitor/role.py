"""The monitoring role: labeled articles in, drift alerts and per-outlet metrics out."""

import collections
import heapq
import math
import time
from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from prometheus_client import Counter, Gauge

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Article
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.drift.points import Outlets, Scored, scored_of
from subtone_workers.core.drift.tracker import RECENT_ARTICLES, Outlet, Tracker
from subtone_workers.core.records.record import Outgoing, Record
from subtone_workers.runtime.loop.role import default_group
from subtone_workers.runtime.metrics import LiveGauge
from subtone_workers.runtime.state.keyed import Item, KeyedRole
from subtone_workers.runtime.state.merge import Routed

_ALERT_SECONDS = 86_400
_MOST_ALERT_SERIES = 1000
_FIGURES = {
    "mean": "Mean score",
    "median": "Median score",
    "spread": "Standard deviation of the scores",
    "above": "Share of scores above 0.5",
    "below": "Share of scores below 0.5",
}
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[str, list[Scored]]).decode

Series = dict[tuple[object, ...], float]


def _sent_at(record: Record) -> float:
    return record.timestamp / 1000 if record.timestamp > 0 else time.time()


class Monitor(KeyedRole[Tracker]):
    def __init__(self, settings: Settings) -> None:
        topics = settings.topics
        group = default_group("monitor")
        super().__init__(
            settings,
            group,
            Tracker,
            source=settings.kind(Article.kind).output,
            by_key=topics.by_outlet,
            sink=topics.alerts,
        )
        self._drift, self._outlets = settings.drift, Outlets(settings.drift.aliases)
        registry, names = self.registry, ["outlet", "task", "label"]
        self._scores = Counter("subtone_drift_scores", "Scores by what became of them", ["outcome"], registry=registry)
        self._alerts = Counter("subtone_drift_alerts", "Alerts published", ["task", "direction"], registry=registry)
        self._evicted = Counter("subtone_drift_evictions", "Outlets forgotten to make room", registry=registry)
        held = Gauge("subtone_drift_outlets", "Outlets that this process watches", registry=registry)
        held.set_function(lambda: sum(len(tracker.outlets) for tracker in self.states))
        LiveGauge("subtone_drift", "The size of an alert of the last day", [*names, "direction"], self._live, registry)
        LiveGauge("subtone_outlet_articles", "Articles in closed buckets", names, partial(self._figure, None), registry)
        for figure, meaning in _FIGURES.items():
            description = f"{meaning}, over the last {RECENT_ARTICLES} articles"
            LiveGauge(f"subtone_outlet_{figure}", description, names, partial(self._figure, figure), registry)

    async def route(self, records: Sequence[Record]) -> list[Item | BadRecordError | None]:
        return [self._route(record) for record in records]

    def _route(self, record: Record) -> Item | BadRecordError | None:
        try:
            event = None if record.value is None else decode_labeled(record.value)
        except BadRecordError as error:
            return error
        if event is None or not (scored := scored_of(event, _sent_at(record))):
            return None
        if not (name := self._outlets.name(event.outlet)):
            self._scores.labels("no_outlet").inc(len(scored))
            return None
        return Item(name.casefold(), _encode((name, scored)))

    def upgraded_key(self, key: str) -> str:
        return self._outlets.name(key).casefold()

    def regroup(self, states: Sequence[Tracker], is_ours: Callable[[str], bool]) -> Tracker:
        """Where spellings that were outlets of their own are now one, the largest keeps its baselines."""
        tracker = Tracker()
        outlets = [outlet for state in states for outlet in state.outlets.values()]
        for outlet in sorted(outlets, key=lambda outlet: -outlet.articles):
            name = self._outlets.name(outlet.name)
            if name and is_ours(name.casefold()):
                kept = tracker.outlets.setdefault(name.casefold(), msgspec.structs.replace(outlet, name=name))
                kept.take_open(outlet)
        return tracker

    def apply(self, state: Tracker, items: Sequence[Routed], second: int) -> tuple[list[Outgoing], bool]:
        drift, outcomes = self._drift, collections.Counter[str]()
        alerts: list[DriftAlert] = []
        # Hashing spreads outlets unevenly, so each partition has room for more than its share.
        share = drift.max_outlets / max(1, self.shares)
        most = min(drift.max_outlets, math.ceil(share + 5 * math.sqrt(share)))
        for routed in items:
            (name, scored), arrival = _decode(routed.item), routed.arrival // 1000
            leaving = [] if routed.key in state.outlets else state.make_room(most)
            self._evicted.inc(len(leaving))
            outlet = state.meet(routed.key, self._outlets.name(name))
            for due in (each for each in (*leaving, outlet) if each.is_due(arrival, drift)):
                alerts += due.close(arrival, drift)
            outlet.checked_at = max(outlet.checked_at, arrival)
            outcomes.update([outlet.add(each, outlet.checked_at, drift) for each in scored])
        settling = [outlet for outlet in state.outlets.values() if outlet.is_due(second, drift)]
        alerts += [alert for outlet in settling for alert in outlet.close(second, drift)]
        for outcome, count in outcomes.items():
            self._scores.labels(outcome).inc(count)
        for alert in alerts:
            self._alerts.labels(alert.task, alert.direction).inc()
        return [(each.outlet.encode(), msgspec.json.encode(each), []) for each in alerts], bool(items or settling)

    def _held(self) -> list[Outlet]:
        # Scrapes run in another thread, and copying a dictionary is atomic.
        return [outlet for tracker in self.states for outlet in tracker.outlets.copy().values()]

    def _live(self) -> Series:
        since = time.time() - _ALERT_SECONDS
        live = {
            (outlet.name, *key, each.alert.direction): each.alert.size
            for outlet in self._held()
            for key, each in outlet.watched.copy().items()
            if each.alert and each.alerted_at > since
        }
        return {names: live[names] for names in heapq.nlargest(_MOST_ALERT_SERIES, live, live.__getitem__)}

    def _figure(self, figure: str | None) -> Series:
        return {
            (outlet.name, *key): getattr(each.summary(), figure) if figure else each.count
            for outlet in heapq.nlargest(self._drift.metric_outlets, self._held(), lambda outlet: outlet.articles)
            for key, each in outlet.watched.copy().items()
            if each.recent
        }
