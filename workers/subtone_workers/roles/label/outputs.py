"""Turns what became of input records into output records, and counts their labels."""

import collections
import logging
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import msgspec
from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent, Source
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.records.record import FIRST_OFFSET, Headers, Outgoing, Record, Rejects, size_of
from subtone_workers.core.records.tombstones import Tombstone, tombstone_headers
from subtone_workers.runtime.kafka.limits import MAX_OUTPUT_BYTES

log = logging.getLogger(__name__)
_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_NO_HEADERS: Headers = []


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
        prepared = Prepared([], [], [])
        start = 0
        for outcome_type, run in groupby(outcomes, type):
            alike = list(run)
            their_records = records[start : start + len(alike)]
            start += len(alike)
            if outcome_type is not LabeledEvent or not self._add_plain(prepared, their_records, alike):
                self._add_each(prepared, their_records, alike)
        return prepared

    def _add_each(
        self,
        prepared: Prepared,
        records: Sequence[Record],
        outcomes: Sequence[LabeledEvent | Tombstone | BadRecordError],
    ) -> None:
        for record, outcome in zip(records, outcomes, strict=True):
            if isinstance(outcome, BadRecordError):
                prepared.rejects.append((record, outcome))
                continue
            output = self._output(record, outcome)
            if size_of(output) > MAX_OUTPUT_BYTES:
                prepared.rejects.append((record, _output_too_large()))
                continue
            prepared.outputs.append(output)
            if isinstance(outcome, LabeledEvent):
                prepared.published.append(outcome)

    def _add_plain(self, prepared: Prepared, records: Sequence[Record], outcomes: Sequence[Any]) -> bool:
        """Add labeled events in a few calls, at half the cost, unless one is replayed or may be too large."""
        every_header = list(chain.from_iterable(map(attrgetter("headers"), records)))
        names = set(map(itemgetter(0), every_header))
        if FIRST_OFFSET in names:
            return False
        for record, event in zip(records, outcomes, strict=True):
            event.source = Source(record.topic, record.partition, record.offset, record.timestamp, record.topic_id)
        keys = [record.key or event.id.encode() for record, event in zip(records, outcomes, strict=True)]
        values = _encode_lines(outcomes).split(b"\n")[:-1]
        headers = [_NO_HEADERS] * len(records)
        widest = _NO_HEADERS
        if carried := {name for name in names if name.lower() in self._carried_headers}:
            headers = [[header for header in record.headers if header[0] in carried] for record in records]
            longest = max(filter(None, map(itemgetter(1), every_header)), key=len, default=b"")
            widest = [(max(carried, key=len), longest)] * max(map(len, headers))
        if size_of((max(keys, key=len), max(values, key=len), widest)) > MAX_OUTPUT_BYTES:
            return False
        prepared.outputs.extend(zip(keys, values, headers, strict=True))
        prepared.published.extend(outcomes)
        return True

    def _output(self, record: Record, outcome: LabeledEvent | Tombstone) -> Outgoing:
        headers = [header for header in record.headers if header[0].lower() in self._carried_headers]
        if isinstance(outcome, Tombstone):
            key = record.key or outcome.ids[0].encode()
            return key, None, headers + tombstone_headers(record, outcome, key)
        outcome.source = Source.at(record.topic, record.position)
        return record.key or outcome.id.encode(), _encode(outcome), headers

    def count_dropped(self, topic: str, decoder: EventDecoder) -> None:
        for field, count in decoder.dropped.items():
            self._dropped.labels(topic, field).inc(count)
            if (topic, field) not in self._explained:
                self._explained.add((topic, field))
                log.warning("A record on %s %s. Such values are left out", topic, decoder.fields.why_dropped[field])
        decoder.dropped.clear()

    def count(self, tasks: Iterable[str], published: Sequence[LabeledEvent]) -> None:
        for task in tasks:
            results = list(map(itemgetter(task), map(attrgetter("labels"), published)))
            labels = collections.Counter(map(attrgetter("label"), results))
            if labels.pop(None, 0):
                reasons = collections.Counter(filter(None, map(attrgetter("abstained"), results)))
                for reason, count in reasons.items():
                    self._abstentions.labels(task, reason).inc(count)
            for label, count in labels.items():
                self._labels.labels(task, label).inc(count)


def _output_too_large() -> BadRecordError:
    return BadRecordError("too_large", f"the key, carried fields and headers are over {MAX_OUTPUT_BYTES:,} bytes")
