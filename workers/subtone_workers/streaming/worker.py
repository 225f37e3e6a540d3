"""The labeling role: raw events in, labeled events out."""

import threading
import time
from collections.abc import Sequence

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Kind
from subtone_schemas.settings import Settings
from subtone_workers.inputs.configured import decoder_for
from subtone_workers.inputs.dates import now
from subtone_workers.inputs.decoder import Decoded
from subtone_workers.labeling.labeler import in_place, label_events
from subtone_workers.models.serving import FollowedTask
from subtone_workers.models.store import ModelStore, starter_tasks
from subtone_workers.streaming.dead_letters import FloodGuard
from subtone_workers.streaming.metrics import LiveGauge, new_registry
from subtone_workers.streaming.outbox import Outbox
from subtone_workers.streaming.outputs import Outputs
from subtone_workers.streaming.record import Record
from subtone_workers.streaming.role import Role, default_group
from subtone_workers.streaming.shadow import ShadowScoring

_STORE_POLL_SECONDS = 2


class Worker(Role):
    def __init__(self, settings: Settings, tasks: Sequence[str] | None) -> None:
        store = ModelStore(settings.model_store_location)
        self._tasks = [FollowedTask(store, task) for task in sorted(set(tasks or starter_tasks()))]
        self._topics = settings.topics
        self._kinds: dict[str, Kind] = {settings.topics.raw(task.kind): task.kind for task in self._tasks}
        self._decoders = {topic: decoder_for(kind, settings) for topic, kind in self._kinds.items()}
        self._flood_guard = FloodGuard(settings.flood_limit)
        self.group, self.inputs = default_group("worker", *sorted(set(tasks or ()))), sorted(self._kinds)
        self.registry = registry = new_registry()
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
        values, keys = [record.value for record in records], [record.key for record in records]
        decoded: Sequence[Decoded | BadRecordError | None] = self._decoders[topic].attempt_all(values, keys)
        if None in values:
            decoded = [None if value is None else each for value, each in zip(values, decoded, strict=True)]
        events: list[Decoded] = [each for each in decoded if type(each) is tuple]
        outcomes = label_events([each.live for each in served], events, now())
        outputs, published, rejects = self._outputs.prepare(records, in_place(decoded, outcomes))
        self._flood_guard.check(topic, len(records), [error for _, error in rejects])
        await outbox.send(self._topics.labeled(kind), outputs)
        await outbox.set_aside(rejects)
        self._outputs.count([each.live.manifest.task for each in served], published)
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
