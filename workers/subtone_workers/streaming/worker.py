"""The labeling role: raw events in, labeled events out."""

import collections
import threading
import time
from collections.abc import Sequence

import msgspec
from prometheus_client import Counter

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Kind
from subtone_schemas.labeled import LabeledEvent, Source
from subtone_schemas.settings import Settings
from subtone_workers.inputs.configured import decoder_for
from subtone_workers.inputs.dates import now
from subtone_workers.inputs.decoder import Decoded
from subtone_workers.labeling.labeler import label_events
from subtone_workers.models.serving import FollowedTask, Served
from subtone_workers.models.store import ModelStore, starter_tasks
from subtone_workers.streaming.dead_letters import FloodGuard, Headers, Outgoing, Rejects, first_offset, source_header
from subtone_workers.streaming.metrics import LiveGauge, new_registry
from subtone_workers.streaming.outbox import MAX_OUTPUT_BYTES, Outbox
from subtone_workers.streaming.role import Record, Role, default_group
from subtone_workers.streaming.shadow import ShadowScoring

_STORE_POLL_SECONDS = 2
_encode = msgspec.json.Encoder().encode


class Worker(Role):
    def __init__(self, settings: Settings, tasks: Sequence[str] | None) -> None:
        store = ModelStore(settings.model_store_location)
        self._tasks = [FollowedTask(store, task) for task in sorted(set(tasks or starter_tasks()))]
        self._topics = settings.topics
        self._kinds: dict[str, Kind] = {settings.topics.raw(task.kind): task.kind for task in self._tasks}
        self._decoders = {topic: decoder_for(kind, settings) for topic, kind in self._kinds.items()}
        self._carried_headers = {name.lower() for name in settings.carry_headers}
        self._flood_guard = FloodGuard(settings.flood_limit)
        self.group, self.inputs = default_group("worker", *sorted(set(tasks or ()))), sorted(self._kinds)
        self.registry = registry = new_registry()
        self._shadows = ShadowScoring(registry)
        self._labels = Counter("subtone_labels", "Labels published", ["task", "label"], registry=registry)
        self._abstentions = Counter(
            "subtone_abstentions", "Abstentions published", ["task", "reason"], registry=registry
        )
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
        attempt = self._decoders[topic].attempt
        decoded = [None if record.value is None else attempt(record.value, record.key) for record in records]
        events: list[Decoded] = [each for each in decoded if type(each) is tuple]
        outcomes = label_events([each.live for each in served], events, now())
        outputs, published, rejects = self._prepare(records, decoded, outcomes)
        self._flood_guard.check(topic, len(records), [error for _, error in rejects])
        await outbox.send(self._topics.labeled(kind), outputs)
        await outbox.set_aside(rejects)
        self._count(served, published)
        self._shadows.compare(served, events, outcomes)

    def _prepare(
        self,
        records: Sequence[Record],
        decoded: Sequence[Decoded | BadRecordError | None],
        outcomes: Sequence[LabeledEvent | BadRecordError],
    ) -> tuple[list[Outgoing], list[LabeledEvent], Rejects]:
        outputs: list[Outgoing] = []
        published: list[LabeledEvent] = []
        rejects: Rejects = []
        next_outcome = iter(outcomes).__next__
        for record, step in zip(records, decoded, strict=True):
            outcome = next_outcome() if isinstance(step, tuple) else step
            key, value = record.key, None
            if type(outcome) is LabeledEvent:
                offset = first_offset(record) if record.headers else record.offset
                outcome.source = Source(record.topic, record.partition, offset, record.timestamp)
                key, value = key or outcome.id.encode(), _encode(outcome)
            elif isinstance(outcome, BadRecordError) or not key:
                rejects.append((record, outcome if isinstance(outcome, BadRecordError) else _empty()))
                continue
            headers: Headers = []
            size = len(key) + len(value or b"")
            if record.headers:
                headers = [header for header in record.headers if header[0].lower() in self._carried_headers]
                size += sum(len(name) + len(content or b"") + 10 for name, content in headers)
            if size > MAX_OUTPUT_BYTES:
                rejects.append((record, _output_too_large()))
                continue
            outputs.append((key, value, headers))
            if type(outcome) is LabeledEvent:
                published.append(outcome)
            else:
                headers.append(source_header(record))
        return outputs, published, rejects

    def _count(self, served: Sequence[Served], published: Sequence[LabeledEvent]) -> None:
        for task in (each.live.manifest.task for each in served):
            results = [event.labels[task] for event in published]
            for label, count in collections.Counter([result.label for result in results if result.label]).items():
                self._labels.labels(task, label).inc(count)
            for reason, count in collections.Counter([each.abstained for each in results if each.abstained]).items():
                self._abstentions.labels(task, reason).inc(count)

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


def _empty() -> BadRecordError:
    return BadRecordError("empty", "the record has neither a key nor a value")


def _output_too_large() -> BadRecordError:
    return BadRecordError("too_large", f"the key, carried fields and headers are over {MAX_OUTPUT_BYTES:,} bytes")
