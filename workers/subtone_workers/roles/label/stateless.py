"""The worker of tasks whose results depend on each event alone. It swaps models as the store changes."""

import time
from collections.abc import Sequence

from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.labeling import Runners
from subtone_workers.core.records.record import Record
from subtone_workers.roles.label.outputs import OutputEncoder
from subtone_workers.roles.label.pacing import LONG_TURN_SECONDS, SHORT_TURN_SECONDS, TurnLength
from subtone_workers.roles.label.routes import Router
from subtone_workers.roles.label.shadow import ShadowScoring
from subtone_workers.roles.label.topic import TopicLabeler
from subtone_workers.runtime.kafka.decoders import decoder_for
from subtone_workers.runtime.label_metrics import LabelMetrics, ModelMetrics
from subtone_workers.runtime.loop.missing_paths import MissingPathCheck
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role
from subtone_workers.runtime.models.serving import FollowedTask, kind_of_model
from subtone_workers.runtime.models.swapping import start_swapping

_QUIET_SECONDS = 60
"""A topic that has had no records for this long no longer shortens the turns of the others."""


class StatelessWorker(Role):
    def __init__(self, settings: Settings, group: str, tasks: Sequence[FollowedTask]) -> None:
        self._tasks = tasks
        self._settings = settings
        kind_by_topic: dict[str, Kind] = {}
        for task in tasks:
            kind = kind_of_model(settings, task.served.live.manifest)
            kind_by_topic |= dict.fromkeys(kind.topics, kind)
        output_by_topic = {topic: kind.output for topic, kind in kind_by_topic.items()}
        super().__init__(settings, group, sorted(output_by_topic), destination=output_by_topic)

        decoders = {topic: decoder_for(kind, settings) for topic, kind in kind_by_topic.items()}
        self._labelers = {topic: TopicLabeler(kind, decoders[topic]) for topic, kind in kind_by_topic.items()}
        self._path_checks = {topic: MissingPathCheck(topic, decoder) for topic, decoder in decoders.items()}
        self._encoders = {
            topic: OutputEncoder(settings.carry_headers, kind.enrich) for topic, kind in kind_by_topic.items()
        }
        self._routers: dict[str, Router] = {}
        self._metrics = LabelMetrics(self.registry)
        self._shadow_scoring = ShadowScoring(self.registry)
        ModelMetrics(tasks, self.registry)

    def start(self) -> None:
        start_swapping(self._settings, self._tasks)

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> int:
        labeler = self._labelers[topic]
        kind = labeler.kind
        # Read once, so that a swap falls between batches.
        served = [task.served for task in self._tasks if task.kind == kind.name]
        runners = [models.live for models in served]

        started_at = time.monotonic()
        labeled = labeler.label_some(runners, records, self._turn_length(topic))
        batch = self._encoders[topic].encode(labeled.records, labeled.originals, labeled.outcomes)
        live_seconds = time.monotonic() - started_at
        self.flood_guard.check(labeled.records, batch.rejects)
        await outbox.set_aside(batch.rejects)
        copies = self._router(kind, runners).copies(batch.outputs, batch.published)
        await outbox.send_all({kind.output: batch.outputs, **copies})

        self._metrics.count_copies(kind.name, copies)
        for runner in runners:
            self._metrics.count_labels(runner.task, batch.published)
        self._metrics.count_dropped_fields(topic, labeler.decoder)
        self._path_checks[topic].count_events(len(batch.published))
        shadows = [models.shadow for models in served if models.shadow]
        self._shadow_scoring.compare(shadows, labeled, live_seconds)
        return len(labeled.records)

    def _router(self, kind: Kind, runners: Runners) -> Router:
        """A new model may spell a routed label in another way."""
        router = self._routers.get(kind.name)
        if router is None or not router.is_for(runners):
            router = self._routers[kind.name] = Router(kind, runners)
        return router

    def _turn_length(self, topic: str) -> TurnLength:
        """Each turn waits for the broker once, so turns are short only if another topic gains by that."""
        quiet_since = time.monotonic() - _QUIET_SECONDS
        for other_topic, labeler in self._labelers.items():
            if other_topic != topic and labeler.last_turn_at > quiet_since:
                return TurnLength(to_finish=LONG_TURN_SECONDS, otherwise=SHORT_TURN_SECONDS)
        return TurnLength(to_finish=LONG_TURN_SECONDS, otherwise=LONG_TURN_SECONDS)
