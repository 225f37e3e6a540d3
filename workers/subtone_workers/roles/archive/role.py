"""The archiving role: raw events, labeled events and feedback in, Parquet out."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from prometheus_client import Counter

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.position import Position
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.feedback_and_labeled import decode_feedback, decode_labeled
from subtone_workers.core.records.record import Partition, Record, Rejects
from subtone_workers.core.records.tombstones import Tombstone, decode_records
from subtone_workers.runtime.archive import tables, upkeep
from subtone_workers.runtime.archive.feedback import task_kinds
from subtone_workers.runtime.archive.purging import purge_new
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.tables import Table
from subtone_workers.runtime.kafka.admin import readable_topics
from subtone_workers.runtime.kafka.decoders import decoder_for
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role, default_group

log = logging.getLogger(__name__)
_FLUSH_SECONDS = 5
_FLUSH_BYTES = 32 * 2**20
_UPKEEP_SECONDS = 600
_PAUSE_BETWEEN_UPKEEPS = 10
_FILES_WORTH_MERGING = 8


@dataclass
class _SortedBatch:
    items: list[Any] = field(default_factory=list)
    positions: list[Position] = field(default_factory=list)
    erased_ids: list[str] = field(default_factory=list)
    erasure_positions: list[Position] = field(default_factory=list)
    rejects: Rejects = field(default_factory=list)


def _sort_out(records: Sequence[Record], outcomes: Sequence[Any]) -> _SortedBatch:
    batch = _SortedBatch()
    for record, outcome in zip(records, outcomes, strict=True):
        if isinstance(outcome, BadRecordError):
            batch.rejects.append((record, outcome))
        elif isinstance(outcome, Tombstone):
            batch.erased_ids += outcome.ids
            batch.erasure_positions += [_position(record)] * len(outcome.ids)
        elif outcome is not None:
            batch.items.append(outcome)
            batch.positions.append(_position(record))
    return batch


def _position(record: Record) -> Position:
    """A record without a timestamp is filed under today, or retention would delete it at once."""
    position = record.position
    return position if position.timestamp > 0 else position._replace(timestamp=time.time_ns() // 10**6)


def default_kinds(settings: Settings) -> list[Kind]:
    """Return every kind, except an optional one whose topics the cluster lacks or does not let us read."""
    optional_topics = [
        topic for kind in settings.all_kinds if kind.is_optional for topic in (*kind.topics, kind.output)
    ]
    usable_topics = readable_topics(settings, optional_topics)
    return [kind for kind in settings.all_kinds if not kind.is_optional or {*kind.topics, kind.output} <= usable_topics]


class Archiver(Role):
    def __init__(self, settings: Settings, kinds: Sequence[Kind]) -> None:
        self._settings = settings
        self._archive = Archive(settings.archive_location)
        topics = settings.topics
        self._raw = {topic: kind.name for kind in kinds for topic in kind.topics}
        self._labeled = {kind.output: kind.name for kind in kinds}
        inputs = [*self._raw, *self._labeled, topics.feedback]
        super().__init__(settings, default_group("archive"), inputs, destination=self._archive.folder.root)
        self._decoders = {kind.name: decoder_for(kind, settings) for kind in kinds}
        self._waiting: dict[Table, list[pa.Table]] = defaultdict(list)
        self._flushed_at = time.monotonic()
        self._does_upkeep = False
        self._upkeep_due = threading.Event()
        self._rows = Counter("subtone_archived_rows", "Rows durably written", ["table"], registry=self.registry)

    def start(self) -> None:
        threading.Thread(target=self._keep_up, daemon=True).start()

    async def assign(self, partitions: Collection[Partition]) -> None:
        # Upkeep is safe to run everywhere, only wasteful. It also finishes what a killed process left.
        self._does_upkeep = any(each.partition == 0 for each in partitions)
        self._upkeep_due.set()

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        batch = _sort_out(records, self._decode(topic, records))
        # An erasure holds its position, so it need not wait behind a flood.
        if batch.erased_ids:
            ledger = tables.erasures(self._raw[topic])
            rows = ledger.rows({"id": batch.erased_ids}, batch.erasure_positions)
            await asyncio.to_thread(self._archive.write, ledger.folder, rows)
            self._upkeep_due.set()
        self.flood_guard.check(records, batch.rejects)
        await outbox.set_aside(batch.rejects)
        if kind := self._labeled.get(topic):
            self._waiting[tables.labeled(kind)].append(tables.labeled_rows(kind, batch.items, batch.positions))
        else:
            table = tables.raw(self._raw[topic]) if topic in self._raw else tables.FEEDBACK
            self._waiting[table].append(tables.struct_rows(table, batch.items, batch.positions))
        if sum(rows.nbytes for parts in self._waiting.values() for rows in parts) > _FLUSH_BYTES:
            await asyncio.to_thread(self._flush)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        if self._waiting and (final or time.monotonic() - self._flushed_at > _FLUSH_SECONDS):
            await asyncio.to_thread(self._flush)
        return not self._waiting

    def _decode(self, topic: str, records: Sequence[Record]) -> list[Any]:
        """Return each record's content, `Tombstone` or error, or None for one that is not archived."""
        if topic in self._raw:
            decoded = decode_records(self._decoders[self._raw[topic]], records)
            return [each[0] if type(each) is tuple else each for each in decoded]
        decode = decode_labeled if topic in self._labeled else decode_feedback
        outcomes: list[Any] = []
        for record in records:
            try:
                outcomes.append(None if record.value is None else decode(record.value))
            except BadRecordError as error:
                outcomes.append(error)
        return outcomes

    def _flush(self) -> None:
        try:
            for table, parts in self._waiting.items():
                rows = pa.concat_tables(parts)
                purge_new(self._archive, table, self._archive.append(table, rows))
                self._rows.labels(table.folder).inc(len(rows))
        except OSError as error:
            raise SubtoneError(f"cannot write to the archive: {error}") from None
        self._waiting.clear()
        self._flushed_at = time.monotonic()

    def _keep_up(self) -> None:
        while True:
            asked = self._upkeep_due.wait(_UPKEEP_SECONDS)
            self._upkeep_due.clear()
            started = time.monotonic()
            try:
                if asked or self._does_upkeep:
                    days, kinds = self._settings.retention_days, task_kinds(self._settings)
                    log.info("Upkeep %s", upkeep.tidy(self._archive, days, _FILES_WORTH_MERGING, kinds))
            except Exception as error:
                log.error("Upkeep failed, and will run again: %s", error)
            # However many tombstones come, upkeep takes at most a fifth of the time.
            time.sleep(max(_PAUSE_BETWEEN_UPKEEPS, 4 * (time.monotonic() - started)))
