"""Turns what became of input records into output records, and counts their labels."""

import collections
from collections.abc import Iterable, Sequence

import msgspec
from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent, Source
from subtone_schemas.settings import Settings
from subtone_workers.streaming.dead_letters import Headers, Outgoing, Rejects, first_offset, source_header
from subtone_workers.streaming.outbox import MAX_OUTPUT_BYTES
from subtone_workers.streaming.record import Record

_encode = msgspec.json.Encoder().encode


class Outputs:
    def __init__(self, settings: Settings, registry: CollectorRegistry) -> None:
        self._carried_headers = {name.lower() for name in settings.carry_headers}
        self._labels = Counter("subtone_labels", "Labels published", ["task", "label"], registry=registry)
        self._abstentions = Counter(
            "subtone_abstentions", "Abstentions published", ["task", "reason"], registry=registry
        )

    def prepare(
        self, records: Sequence[Record], outcomes: Sequence[LabeledEvent | BadRecordError | None]
    ) -> tuple[list[Outgoing], list[LabeledEvent], Rejects]:
        """An outcome of None is a tombstone's."""
        outputs: list[Outgoing] = []
        published: list[LabeledEvent] = []
        rejects: Rejects = []
        for record, outcome in zip(records, outcomes, strict=True):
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

    def count(self, tasks: Iterable[str], published: Sequence[LabeledEvent]) -> None:
        for task in tasks:
            results = [event.labels[task] for event in published]
            for label, count in collections.Counter([result.label for result in results if result.label]).items():
                self._labels.labels(task, label).inc(count)
            for reason, count in collections.Counter([each.abstained for each in results if each.abstained]).items():
                self._abstentions.labels(task, reason).inc(count)


def _empty() -> BadRecordError:
    return BadRecordError("empty", "the record has neither a key nor a value")


def _output_too_large() -> BadRecordError:
    return BadRecordError("too_large", f"the key, carried fields and headers are over {MAX_OUTPUT_BYTES:,} bytes")
