"""The labeling role: raw events in, labeled events out."""

import threading
import time
from collections.abc import Sequence

from subtone_schemas.events import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.decoding.decoder import Decoded
from subtone_workers.core.labeling import in_place, label_events
from subtone_workers.core.records.record import Record
from subtone_workers.core.records.tombstones import decode_records
from subtone_workers.roles.label.outputs import Outputs
from subtone_workers.roles.label.shadow import ShadowScoring
from subtone_workers.runtime.kafka.decoders import decoder_for
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role, default_group
from subtone_workers.runtime.metrics import LiveGauge
from subtone_workers.runtime.models.serving import FollowedTask
from subtone_workers.runtime.models.store import ModelStore, starter_tasks

_STORE_POLL_SECONDS = 2


class Worker(Role):
    def __init__(self, settings: Settings, tasks: Sequence[str] | None) -> None:
        store = ModelStore(settings.model_store_location)
        self._tasks = [FollowedTask(store, task) for task in sorted(set(tasks or starter_tasks()))]
        self._topics = settings.topics
        self._kinds: dict[str, Kind] = {settings.topics.raw(task.kind): task.kind for task in self._tasks}
        self._decoders = {topic: decoder_for(kind, settings) for topic, kind in self._kinds.items()}
        group = default_group("worker", *sorted(set(tasks or ())))
        outputs = sorted(map(settings.topics.labeled, self._kinds.values()))
        super().__init__(settings, group, sorted(self._kinds), destination=" ".join(outputs))
        registry = self.registry
        self._shadows = ShadowScoring(registry)
        self._outputs = Outputs(settings, registry)
        LiveGauge("subtone_model_info", "The models in use", ["task", "role", "version"], self._versions, registry)
        LiveGauge(
            "subtone_model_behind", "1 while the store's model cannot be loaded", ["task"], self._behind, registry
        )

    def start(self) -> None:
        threading.Thread(target=self._follow_store, daemon=True).start()

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        kind = self._kinds[topic]
        # Read once, so that a swap falls between batches.
        served = [task.served for task in self._tasks if task.kind == kind]
        decoded = decode_records(self._decoders[topic], records)
        events: list[Decoded] = [each for each in decoded if type(each) is tuple]
        outcomes = label_events([each.live for each in served], events, now())
        prepared = self._outputs.prepare(records, in_place(decoded, outcomes))
        self.flood_guard.check(records, prepared.rejects)
        await outbox.set_aside(prepared.rejects)
        await outbox.send(self._topics.labeled(kind), prepared.outputs)
        self._outputs.count([each.live.manifest.task for each in served], prepared.published)
        self._outputs.count_dropped(topic, self._decoders[topic])
        self._shadows.compare(served, events, outcomes)

    def _follow_store(self) -> None:
        while True:
            time.sleep(_STORE_POLL_SECONDS)
            for task in self._tasks:
                task.refresh()

    def _versions(self) -> dict[tuple[object, ...], float]:
        return {
            (task.task, role, model.manifest.version): 1
            for task in self._tasks
            for role, model in (("live", task.served.live), ("shadow", task.served.shadow))
            if model
        }

    def _behind(self) -> dict[tuple[object, ...], float]:
        return {(task.task,): task.is_behind for task in self._tasks}
