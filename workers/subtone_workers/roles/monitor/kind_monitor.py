"""The monitor's work on one kind."""

import time
from collections.abc import Callable, Sequence

import msgspec

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.errors import BadRecordError
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.drift.grouping import Grouping
from subtone_workers.core.drift.outlet import Outlet
from subtone_workers.core.drift.outlet_names import OutletNames
from subtone_workers.core.drift.scored import Scored, scored_of
from subtone_workers.core.drift.tracker import Arrival, Tracker, partition_capacity
from subtone_workers.core.records.labeled import labeled_of
from subtone_workers.core.records.record import Outgoing, Record
from subtone_workers.roles.monitor.metrics import MonitorMetrics
from subtone_workers.runtime.state.keyed import Applied, Item, KeyedRole
from subtone_workers.runtime.state.merge import Routed


class _RoutedArticle(msgspec.Struct, array_like=True, gc=False):
    """What goes through the repartition topic to the process that owns the outlet."""

    outlet: str
    scores: list[Scored]


_encode_article = msgspec.msgpack.Encoder().encode
_decode_article = msgspec.msgpack.Decoder(_RoutedArticle).decode


class KindMonitor(KeyedRole[Tracker]):
    """Routes each article's scores by outlet, and hands them to the `Tracker` of the outlet's partition."""

    def __init__(self, settings: Settings, group: str, kind: Kind, metrics: MonitorMetrics) -> None:
        topics = settings.topics
        super().__init__(settings, group, Tracker, source=kind.output, by_key=topics.by_outlet, sink=topics.alerts)
        self.grouping = Grouping.of(kind)
        self._drift = settings.drift
        self._outlet_names = OutletNames(settings.drift.aliases, self.grouping)
        self._metrics = metrics

    async def route(self, records: Sequence[Record]) -> list[Item | BadRecordError | None]:
        return [self._route(record) for record in records]

    def apply(self, state: Tracker, items: Sequence[Routed], second: int) -> Applied:
        capacity = partition_capacity(self._drift.max_outlets, self.shard_count)
        result = state.update(map(self._arrival, items), second, capacity, self._drift)
        self._metrics.count_batch(result)
        records = [_alert_record(self.grouping.described(alert)) for alert in result.alerts]
        return Applied(records, result.state_changed)

    def upgraded_key(self, key: str) -> str:
        return self._outlet_names.name(key).casefold()

    def regroup(self, states: Sequence[Tracker], is_ours: Callable[[str], bool]) -> Tracker:
        """Gather this partition's outlets. Of spellings that are now one outlet, the largest keeps its baselines."""
        outlets: list[Outlet] = []
        for state in states:
            outlets += state.outlets.values()
        outlets.sort(key=lambda outlet: -outlet.articles)

        tracker = Tracker()
        for outlet in outlets:
            name = self._outlet_names.name(outlet.name)
            key = name.casefold()
            if name and is_ours(key):
                renamed = msgspec.structs.replace(outlet, name=name)
                tracker.outlets.setdefault(key, renamed).take_open(outlet)
        return tracker

    def _route(self, record: Record) -> Item | BadRecordError | None:
        if record.value is None:
            return None
        try:
            event = labeled_of(record)
        except BadRecordError as error:
            return error
        scores = scored_of(event, _sent_at(record), self.grouping)
        if not scores:
            return None
        name = self._outlet_names.name(self.grouping.group_of(event))
        if not name:
            self._metrics.count_without_outlet(len(scores))
            return None
        return Item(name.casefold(), _encode_article(_RoutedArticle(name, scores)))

    def _arrival(self, routed: Routed) -> Arrival:
        article = _decode_article(routed.item)
        name = self._outlet_names.name(article.outlet)
        return Arrival(routed.arrival // 1000, routed.key, name, article.scores)


def _sent_at(record: Record) -> float:
    """Return the record's timestamp in seconds, or the time now if it has none."""
    if record.timestamp > 0:
        return record.timestamp / 1000
    return time.time()


def _alert_record(alert: DriftAlert) -> Outgoing:
    return alert.outlet.encode(), msgspec.json.encode(alert), []
