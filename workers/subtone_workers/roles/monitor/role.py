"""The monitoring role: labeled events in, drift alerts and metrics for each outlet or other group out."""

from collections.abc import Collection, Sequence

from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.drift.tracker import Tracker
from subtone_workers.core.records.record import Partition, Record
from subtone_workers.roles.monitor.kind_monitor import KindMonitor
from subtone_workers.roles.monitor.metrics import MonitorMetrics
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role, default_group


class Monitor(Role):
    """Runs a `KindMonitor` for each kind in one consumer group. A kind whose topic is missing holds up no other."""

    def __init__(self, settings: Settings, kind: Kind | None = None) -> None:
        """Without a kind, it watches all that have a `time` or a `by`."""
        kinds = settings.monitored_kinds
        group = default_group("monitor")
        if kind:
            kinds = [kind]
            group = default_group("monitor", kind.name)
        topics = settings.topics
        inputs = [*(watched.output for watched in kinds), topics.by_outlet]
        super().__init__(settings, group, inputs, destination=f"{topics.alerts} {topics.by_outlet} {topics.state}")

        metrics = MonitorMetrics(self.registry, self._trackers, settings.drift.metric_outlets)
        self._monitors = [KindMonitor(settings, group, watched, metrics) for watched in kinds]
        for monitor in self._monitors:
            monitor.flood_guard = self.flood_guard

    async def assign(self, partitions: Collection[Partition]) -> None:
        for monitor in self._monitors:
            # This name marks a kind's state and its items on the shared topic. That of articles is as in format 1.
            monitor.group = self.group
            if not monitor.grouping.is_of_articles:
                monitor.group += f":{monitor.grouping.kind}"
            await monitor.assign(partitions)

    def caught_up(self, partitions: Collection[Partition], at: float) -> None:
        for monitor in self._monitors:
            monitor.caught_up(partitions, at)

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        for monitor in self._monitors:
            if topic in monitor.inputs:
                await monitor.process(topic, records, outbox)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        return await KindMonitor.checkpoint_together(self._monitors, outbox, final=final)

    def _trackers(self) -> list[Tracker]:
        trackers = []
        for monitor in self._monitors:
            trackers += monitor.states
        return trackers
