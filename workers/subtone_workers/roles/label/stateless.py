"""The worker of tasks whose results depend on each event alone. It swaps models as the store changes."""

import threading
import time
from collections.abc import Sequence

from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.dates import now
from subtone_workers.core.labeling import label_events
from subtone_workers.core.records.record import Record
from subtone_workers.core.records.tombstones import decode_records
from subtone_workers.roles.label.metrics import LabelMetrics, ModelMetrics
from subtone_workers.roles.label.outputs import OutputEncoder
from subtone_workers.roles.label.shadow import ShadowScoring
from subtone_workers.runtime.kafka.decoders import decoder_for
from subtone_workers.runtime.loop.missing_paths import MissingPathCheck
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role
from subtone_workers.runtime.models.serving import FollowedTask, kind_of_model

_STORE_POLL_SECONDS = 2


class StatelessWorker(Role):
    def __init__(self, settings: Settings, group: str, tasks: Sequence[FollowedTask]) -> None:
        self._tasks = tasks
        self._kind_by_topic: dict[str, Kind] = {}
        for task in tasks:
            kind = kind_of_model(settings, task.served.live.manifest)
            self._kind_by_topic |= dict.fromkeys(kind.topics, kind)
        output_by_topic = {topic: kind.output for topic, kind in self._kind_by_topic.items()}
        super().__init__(settings, group, sorted(output_by_topic), destination=output_by_topic)

        self._decoders = {topic: decoder_for(kind, settings) for topic, kind in self._kind_by_topic.items()}
        self._path_checks = {topic: MissingPathCheck(topic, decoder) for topic, decoder in self._decoders.items()}
        self._encoder = OutputEncoder(settings.carry_headers)
        self._metrics = LabelMetrics(self.registry)
        self._shadow_scoring = ShadowScoring(self.registry)
        ModelMetrics(tasks, self.registry)

    def start(self) -> None:
        threading.Thread(target=self._follow_store, daemon=True).start()

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        kind = self._kind_by_topic[topic]
        decoder = self._decoders[topic]
        # Read once, so that a swap falls between batches.
        served = [task.served for task in self._tasks if task.kind == kind.name]
        runners = [models.live for models in served]

        decoded = decode_records(decoder, records)
        outcomes = label_events(runners, decoded, now())
        batch = self._encoder.encode(records, outcomes)
        self.flood_guard.check(records, batch.rejects)
        await outbox.set_aside(batch.rejects)
        await outbox.send(kind.output, batch.outputs)

        for runner in runners:
            self._metrics.count_labels(runner.task, batch.published)
        self._metrics.count_dropped_fields(topic, decoder)
        self._path_checks[topic].count_events(len(batch.published))
        self._shadow_scoring.compare(served, decoded, outcomes)

    def _follow_store(self) -> None:
        while True:
            time.sleep(_STORE_POLL_SECONDS)
            for task in self._tasks:
                task.refresh()
