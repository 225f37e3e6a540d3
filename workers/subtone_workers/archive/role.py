"""The archiving role: raw events, labeled events and feedback in, Parquet out."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

import pyarrow as pa
from aiokafka import TopicPartition
from prometheus_client import Counter

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import KINDS, Kind
from subtone_schemas.settings import Settings
from subtone_workers.archive import tables, upkeep
from subtone_workers.archive.store import Archive
from subtone_workers.archive.tables import Position, Table
from subtone_workers.inputs.configured import decoder_for
from subtone_workers.inputs.decoder import id_of_key
from subtone_workers.inputs.others import decode_feedback, decode_labeled
from subtone_workers.streaming.dead_letters import FloodGuard, first_offset
from subtone_workers.streaming.metrics import new_registry
from subtone_workers.streaming.outbox import Outbox
from subtone_workers.streaming.record import Record
from subtone_workers.streaming.role import Role, default_group

log = logging.getLogger(__name__)
_FLUSH_SECONDS = 5
_FLUSH_BYTES = 32 * 2**20
_UPKEEP_SECONDS = 600
_PAUSE_BETWEEN_UPKEEPS = 10
_FILES_WORTH_MERGING = 8


def _position(record: Record) -> Position:
    return record.timestamp if record.timestamp > 0 else time.time_ns() // 10**6, record.partition, first_offset(record)


class Archiver(Role):
    group = default_group("archive")

    def __init__(self, settings: Settings, kinds: Sequence[Kind] = KINDS) -> None:
        self._archive = Archive(settings.archive_location)
        self._retention_days = settings.retention_days
        topics = settings.topics
        self._raw = {topics.raw(kind): kind for kind in kinds}
        self._labeled = {topics.labeled(kind): kind for kind in kinds}
        self._decoders = {kind: decoder_for(kind, settings) for kind in kinds}
        self._flood_guard = FloodGuard(settings.flood_limit)
        self._waiting: dict[Table, list[pa.Table]] = defaultdict(list)
        self._flushed_at = time.monotonic()
        self._does_upkeep = False
        self._upkeep_due = threading.Event()
        self.inputs, self.registry = [*self._raw, *self._labeled, topics.feedback], new_registry()
        self._rows = Counter("subtone_archived_rows", "Rows durably written", ["table"], registry=self.registry)

    def start(self) -> None:
        threading.Thread(target=self._keep_up, daemon=True).start()

    async def assign(self, partitions: Collection[TopicPartition]) -> None:
        # Upkeep is safe to run everywhere, only wasteful. It also finishes what a killed process left.
        self._does_upkeep = any(each.partition == 0 for each in partitions)
        self._upkeep_due.set()

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        decode = self._decoder(topic)
        items, positions, rejects = [], [], []
        for record in records:
            if record.value is not None:
                try:
                    items.append(decode(record))
                    positions.append(_position(record))
                except BadRecordError as error:
                    rejects.append((record, error))
        self._flood_guard.check(topic, len(records), [error for _, error in rejects])
        await outbox.set_aside(rejects)
        if kind := self._labeled.get(topic):
            self._waiting[tables.labeled(kind)].append(tables.labeled_rows(kind, items, positions))
        else:
            table = tables.raw(self._raw[topic]) if topic in self._raw else tables.FEEDBACK
            self._waiting[table].append(tables.struct_rows(table, items, positions))
        if topic in self._raw:
            await self._note_tombstones(self._raw[topic], [each for each in records if each.value is None])
        if sum(rows.nbytes for parts in self._waiting.values() for rows in parts) > _FLUSH_BYTES:
            await asyncio.to_thread(self._flush)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        if self._waiting and (final or time.monotonic() - self._flushed_at > _FLUSH_SECONDS):
            await asyncio.to_thread(self._flush)
        return not self._waiting

    def _decoder(self, topic: str) -> Callable[[Any], Any]:
        if topic in self._raw:
            decode = self._decoders[self._raw[topic]].decode
            return lambda record: decode(record.value, record.key)[0]
        read = decode_labeled if topic in self._labeled else decode_feedback
        return lambda record: read(record.value)

    async def _note_tombstones(self, kind: Kind, records: Sequence[Record]) -> None:
        if ids := [(id_of_key(record.key), _position(record)) for record in records if record.key]:
            ledger = tables.erasures(kind)
            rows = ledger.rows({"id": [each for each, _ in ids]}, [position for _, position in ids])
            await asyncio.to_thread(self._archive.write, ledger.folder, rows)
            self._upkeep_due.set()

    def _flush(self) -> None:
        try:
            for table, parts in self._waiting.items():
                rows = pa.concat_tables(parts)
                upkeep.purge(self._archive, table, self._archive.append(table, rows))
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
                    log.info("Upkeep %s", upkeep.tidy(self._archive, self._retention_days, _FILES_WORTH_MERGING))
            except Exception as error:
                log.error("Upkeep failed, and will run again: %s", error)
            # However many tombstones come, upkeep takes at most a fifth of the time.
            time.sleep(max(_PAUSE_BETWEEN_UPKEEPS, 4 * (time.monotonic() - started)))
