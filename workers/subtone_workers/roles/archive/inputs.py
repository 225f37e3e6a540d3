"""How each of the archiver's input topics is decoded, and which table its records go to."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from subtone_schemas.errors import BadRecordError
from subtone_schemas.position import Position
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.feedback_and_labeled import decode_feedback
from subtone_workers.core.decoding.framing import Unframe
from subtone_workers.core.records.framing import json_of
from subtone_workers.core.records.labeled import labeled_of
from subtone_workers.core.records.record import Record, Rejects
from subtone_workers.core.records.tombstones import Tombstone, decode_records
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.tables import Table
from subtone_workers.runtime.loop.missing_paths import MissingPathCheck

_NANOSECONDS_PER_MILLISECOND = 10**6


@dataclass
class DecodedBatch:
    items: list[Any] = field(default_factory=list)
    """Events, labeled events or feedback."""
    positions: list[Position] = field(default_factory=list)
    erased_ids: list[str] = field(default_factory=list)
    erasure_positions: list[Position] = field(default_factory=list)
    rejects: Rejects = field(default_factory=list)

    def add_item(self, record: Record, item: object) -> None:
        self.items.append(item)
        self.positions.append(_archived_position(record))

    def add_tombstone(self, record: Record, tombstone: Tombstone) -> None:
        self.erased_ids += tombstone.ids
        self.erasure_positions += [_archived_position(record)] * len(tombstone.ids)


class Input(ABC):
    table: Table

    @abstractmethod
    def decode(self, records: Sequence[Record]) -> DecodedBatch: ...

    def rows(self, batch: DecodedBatch) -> pa.Table:
        return tables.struct_rows(self.table, batch.items, batch.positions)


class RawInput(Input):
    """One of a kind's input topics. Only these hold the tombstones that the ledger notes."""

    def __init__(self, topic: str, decoder: EventDecoder) -> None:
        self.table = tables.raw(decoder.kind.name)
        self._decoder = decoder
        self._path_check = MissingPathCheck(topic, decoder)

    def decode(self, records: Sequence[Record]) -> DecodedBatch:
        batch = DecodedBatch()
        for record, outcome in zip(records, decode_records(self._decoder, records), strict=True):
            if isinstance(outcome, BadRecordError):
                batch.rejects.append((record, outcome))
            elif isinstance(outcome, Tombstone):
                batch.add_tombstone(record, outcome)
            else:
                event, _ = outcome
                batch.add_item(record, event)
        self._path_check.count_events(len(batch.items))
        return batch


class LabeledInput(Input):
    def __init__(self, kind: str) -> None:
        self.table = tables.labeled(kind)
        self._kind = kind

    def decode(self, records: Sequence[Record]) -> DecodedBatch:
        return _decode_values(records, labeled_of)

    def rows(self, batch: DecodedBatch) -> pa.Table:
        return tables.labeled_rows(self._kind, batch.items, batch.positions)


class FeedbackInput(Input):
    table = tables.FEEDBACK

    def __init__(self, unframe: Unframe | None) -> None:
        self._unframe = unframe

    def decode(self, records: Sequence[Record]) -> DecodedBatch:
        return _decode_values(records, lambda record: decode_feedback(json_of(record, self._unframe)))


def _decode_values(records: Sequence[Record], decode: Callable[[Record], object]) -> DecodedBatch:
    """Decode each record that has a value, and skip the others."""
    batch = DecodedBatch()
    for record in records:
        if record.value is None:
            continue
        try:
            batch.add_item(record, decode(record))
        except BadRecordError as error:
            batch.rejects.append((record, error))
    return batch


def _archived_position(record: Record) -> Position:
    """A record without a timestamp is filed under today, or retention would delete it at once."""
    position = record.position
    if position.timestamp > 0:
        return position
    return position._replace(timestamp=time.time_ns() // _NANOSECONDS_PER_MILLISECOND)
