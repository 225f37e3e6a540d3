"""Turns what became of input records into output records."""

import io
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.labeled import LabeledEvent, Source
from subtone_workers.core.decoding.framing import as_json
from subtone_workers.core.records.enrichment import Enricher
from subtone_workers.core.records.labeled import LABELED_HEADER
from subtone_workers.core.records.record import FIRST_OFFSET, Headers, Outgoing, Record, Rejects, size_of
from subtone_workers.core.records.tombstones import Tombstone, tombstone_headers
from subtone_workers.roles.label.headers import CarriedHeaders
from subtone_workers.runtime.kafka.limits import MAX_OUTPUT_BYTES

RecordOutcome = LabeledEvent | Tombstone | BadRecordError
_json = msgspec.json.Encoder()
_NO_HEADERS: Headers = []
_name_of_header = itemgetter(0)
_value_of_header = itemgetter(1)


@dataclass
class OutputBatch:
    outputs: list[Outgoing] = field(default_factory=list)
    published: list[LabeledEvent] = field(default_factory=list)
    """The labeled events among the outputs."""
    rejects: Rejects = field(default_factory=list)


class OutputEncoder:
    def __init__(self, carried_headers: Collection[str], enrich: str | None = None) -> None:
        self._carried_headers = CarriedHeaders(carried_headers)
        self._enricher = Enricher(enrich) if enrich else None

    def encode(
        self, records: Sequence[Record], originals: Sequence[Any], outcomes: Sequence[RecordOutcome]
    ) -> OutputBatch:
        """`originals` are the records' values, as `values_of` gives them."""
        batch = OutputBatch()
        start = 0
        for outcome_type, run in groupby(outcomes, type):
            run_outcomes = list(run)
            rows = slice(start, start + len(run_outcomes))
            start = rows.stop
            parts = (records[rows], originals[rows], run_outcomes)
            is_added = outcome_type is LabeledEvent and self._try_adding_in_bulk(batch, *parts)
            if not is_added:
                self._add_one_by_one(batch, *parts)
        return batch

    def with_event(self, output: Outgoing, event: LabeledEvent) -> Outgoing:
        """Return an earlier output with this in place of its labeled event."""
        key, value, headers = output
        carried_headers = [header for header in headers if header[0] != LABELED_HEADER]
        plain = key, _json.encode(event), carried_headers
        was_enriched = len(carried_headers) < len(headers)
        if was_enriched:
            return self._enriched(plain, value, event)
        return plain

    def _add_one_by_one(
        self, batch: OutputBatch, records: Sequence[Record], originals: Sequence[Any], outcomes: Sequence[RecordOutcome]
    ) -> None:
        for record, original, outcome in zip(records, originals, outcomes, strict=True):
            if isinstance(outcome, BadRecordError):
                batch.rejects.append((record, outcome))
                continue
            try:
                batch.outputs.append(self._checked_output(record, original, outcome))
            except BadRecordError as error:
                batch.rejects.append((record, error.with_traceback(None)))
                continue
            if isinstance(outcome, LabeledEvent):
                batch.published.append(outcome)

    def _checked_output(self, record: Record, original: Any, outcome: LabeledEvent | Tombstone) -> Outgoing:
        output = self._encode_one(record, outcome)
        if isinstance(outcome, LabeledEvent):
            output = self._enriched(output, original, outcome)
        if size_of(output) > MAX_OUTPUT_BYTES:
            content = "enriched event" if self._enricher else "carried fields"
            raise BadRecordError("too_large", f"the key, {content} and headers are over {MAX_OUTPUT_BYTES:,} bytes")
        return output

    def _enriched(self, plain: Outgoing, original: Any, event: LabeledEvent) -> Outgoing:
        if self._enricher is None:
            return plain
        key, labeled, headers = plain
        value = self._enricher.add(as_json(original), _json.encode(event.labels))
        return key, value, [*headers, (LABELED_HEADER, labeled or b"")]

    def _encode_one(self, record: Record, outcome: LabeledEvent | Tombstone) -> Outgoing:
        headers = [(name, value) for name, value in record.headers if name in self._carried_headers]
        if isinstance(outcome, Tombstone):
            key = record.key or outcome.ids[0].encode()
            return key, None, headers + tombstone_headers(record, outcome, key)
        outcome.source = Source.at(record.topic, record.position)
        key = record.key or outcome.id.encode()
        return key, _json.encode(outcome), headers

    def _try_adding_in_bulk(
        self, batch: OutputBatch, records: Sequence[Record], originals: Sequence[Any], events: Sequence[Any]
    ) -> bool:
        """Add labeled events in a few calls, at half the cost, unless one is replayed or may have to be set aside."""
        all_headers = _headers_of_all(records)
        header_names = set(map(_name_of_header, all_headers))
        # Only a replayed record has this header. Its source is where it first stood, which `_encode_one` works out.
        is_any_replayed = FIRST_OFFSET in header_names
        if is_any_replayed:
            return False

        for record, event in zip(records, events, strict=True):
            event.source = Source(record.topic, record.partition, record.offset, record.timestamp, record.topic_id)
        keys = [record.key or event.id.encode() for record, event in zip(records, events, strict=True)]
        values = _encode_each(events)

        headers = [_NO_HEADERS] * len(records)
        largest_headers = _NO_HEADERS
        carried_names = {name for name in header_names if name in self._carried_headers}
        if carried_names:
            headers = [[header for header in record.headers if header[0] in carried_names] for record in records]
            most_headers = max(map(len, headers))
            largest_headers = [_largest_header(carried_names, all_headers)] * most_headers

        if self._enricher:
            largest_headers = [*largest_headers, (LABELED_HEADER, max(values, key=len))]
            headers = [[*carried, (LABELED_HEADER, value)] for carried, value in zip(headers, values, strict=True)]
            results = _encode_each(list(map(attrgetter("labels"), events)))
            try:
                values = list(map(self._enricher.add, map(as_json, originals), results))
            except BadRecordError:
                return False

        if _size_bound(keys, values, largest_headers) > MAX_OUTPUT_BYTES:
            return False
        batch.outputs.extend(zip(keys, values, headers, strict=True))
        batch.published.extend(events)
        return True


# These run once for many records, and leave the loops to `map` and `max`, which are quicker than loops in Python.


def _encode_each(objects: Sequence[object]) -> list[bytes]:
    # Reading lines takes half the time of `split`. Each ends in a brace and the line end.
    return list(map(bytes.rstrip, io.BytesIO(_json.encode_lines(objects))))


def _headers_of_all(records: Sequence[Record]) -> Headers:
    headers_by_record = map(attrgetter("headers"), records)
    return list(chain.from_iterable(headers_by_record))


def _largest_header(names: Iterable[str], headers: Headers) -> tuple[str, bytes]:
    """Make up a header from the longest of the names and the longest of the headers' values."""
    values = map(_value_of_header, headers)
    non_null_values = filter(None, values)
    return max(names, key=len), max(non_null_values, key=len, default=b"")


def _size_bound(keys: Sequence[bytes], values: Sequence[bytes], largest_headers: Headers) -> int:
    """Return the size of a made-up output with the largest of each part. If it fits, no real one need be measured."""
    longest_key = max(keys, key=len)
    longest_value = max(values, key=len)
    return size_of((longest_key, longest_value, largest_headers))
