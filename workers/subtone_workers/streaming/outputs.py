"""Turns what became of input records into output records, and counts their labels."""

import collections
import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent, Source
from subtone_schemas.settings import Settings
from subtone_workers.cluster.limits import MAX_OUTPUT_BYTES
from subtone_workers.inputs.decoder import EventDecoder
from subtone_workers.streaming.record import Headers, Outgoing, Record, Rejects, size_of
from subtone_workers.streaming.tombstones import Tombstone, tombstone_headers

log = logging.getLogger(__name__)
_encode = msgspec.json.Encoder().encode


class Prepared(NamedTuple):
    outputs: list[Outgoing]
    published: list[LabeledEvent]
    rejects: Rejects


class Outputs:
    def __init__(self, settings: Settings, registry: CollectorRegistry) -> None:
        self._carried_headers = {name.lower() for name in settings.carry_headers}
        self._labels = Counter("subtone_labels", "Labels published", ["task", "label"], registry=registry)
        self._abstentions = Counter(
            "subtone_abstentions", "Abstentions published", ["task", "reason"], registry=registry
        )
        self._dropped = Counter(
            "subtone_dropped_fields", "Values that could not be read", ["topic", "field"], registry=registry
        )
        self._explained: set[tuple[str, str]] = set()

    def prepare(
        self, records: Sequence[Record], outcomes: Sequence[LabeledEvent | Tombstone | BadRecordError]
    ) -> Prepared:
        outputs: list[Outgoing] = []
        published: list[LabeledEvent] = []
        rejects: Rejects = []
        for record, outcome in zip(records, outcomes, strict=True):
            if type(outcome) is LabeledEvent:
                key = record.key or outcome.id.encode()
                # Most records have no headers, and for them this loop makes no call of our own.
                if record.headers:
                    outcome.source = Source.at(record.topic, record.position)
                    output: Outgoing = key, _encode(outcome), self._carried(record)
                    size = size_of(output)
                else:
                    outcome.source = Source(
                        record.topic, record.partition, record.offset, record.timestamp, record.topic_id
                    )
                    value = _encode(outcome)
                    output = key, value, []
                    size = len(key) + len(value)
            elif isinstance(outcome, Tombstone):
                key = record.key or outcome.ids[0].encode()
                output = key, None, self._carried(record) + tombstone_headers(record, outcome, key)
                size = size_of(output)
            elif isinstance(outcome, BadRecordError):
                rejects.append((record, outcome))
                continue
            if size > MAX_OUTPUT_BYTES:
                rejects.append((record, _output_too_large()))
                continue
            outputs.append(output)
            if type(outcome) is LabeledEvent:
                published.append(outcome)
        return Prepared(outputs, published, rejects)

    def _carried(self, record: Record) -> Headers:
        return [header for header in record.headers if header[0].lower() in self._carried_headers]

    def count_dropped(self, topic: str, decoder: EventDecoder) -> None:
        for field, count in decoder.dropped.items():
            self._dropped.labels(topic, field).inc(count)
            if (topic, field) not in self._explained:
                self._explained.add((topic, field))
                log.warning("A record on %s %s. Such values are left out", topic, decoder.fields.why_dropped[field])
        decoder.dropped.clear()

    def count(self, tasks: Iterable[str], published: Sequence[LabeledEvent]) -> None:
        for task in tasks:
            results = [event.labels[task] for event in published]
            for label, count in collections.Counter([result.label for result in results if result.label]).items():
                self._labels.labels(task, label).inc(count)
            for reason, count in collections.Counter([each.abstained for each in results if each.abstained]).items():
                self._abstentions.labels(task, reason).inc(count)


def _output_too_large() -> BadRecordError:
    return BadRecordError("too_large", f"the key, carried fields and headers are over {MAX_OUTPUT_BYTES:,} bytes")
