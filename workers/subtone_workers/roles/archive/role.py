"""The archiving role: raw events, labeled events and feedback in, Parquet out."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Sequence

import pyarrow as pa
from prometheus_client import Counter

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Partition, Record
from subtone_workers.roles.archive.inputs import FeedbackInput, Input, LabeledInput, RawInput
from subtone_workers.roles.archive.upkeep import UpkeepThread
from subtone_workers.runtime.archive.purging import purge_new
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.tables import Table
from subtone_workers.runtime.kafka.admin import readable_topics
from subtone_workers.runtime.kafka.decoders import decoder_for, registry_reader
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role, default_group

_FLUSH_SECONDS = 5
_FLUSH_BYTES = 32 * 2**20


def default_kinds(settings: Settings) -> list[Kind]:
    """Return every kind, except an optional one whose topics the cluster lacks or does not let us read."""
    optional_topics: set[str] = set()
    for kind in settings.all_kinds:
        if kind.is_optional:
            optional_topics.update([*kind.topics, kind.output])
    absent_topics = optional_topics - readable_topics(settings, optional_topics)

    kinds = []
    for kind in settings.all_kinds:
        if not kind.is_optional or absent_topics.isdisjoint([*kind.topics, kind.output]):
            kinds.append(kind)
    return kinds


class Archiver(Role):
    """Buffers rows and writes them every few seconds. Their offsets are committed only after that."""

    def __init__(self, settings: Settings, kinds: Sequence[Kind]) -> None:
        self._archive = Archive(settings.archive_location)
        self._input_by_topic = _inputs_by_topic(settings, kinds)
        topics = list(self._input_by_topic)
        super().__init__(settings, default_group("archive"), topics, destination=self._archive.folder.root)
        self._upkeep = UpkeepThread(settings, self._archive)
        self._buffered: dict[Table, list[pa.Table]] = defaultdict(list)
        self._buffered_bytes = 0
        self._flushed_at = time.monotonic()
        self._written_rows = Counter("subtone_archived_rows", "Rows durably written", ["table"], registry=self.registry)

    def start(self) -> None:
        self._upkeep.start()

    async def assign(self, partitions: Collection[Partition]) -> None:
        # Upkeep is safe to run everywhere, only wasteful. It also finishes what a killed process left.
        self._upkeep.is_periodic = any(number == 0 for _, number in partitions)
        self._upkeep.request()

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        topic_input = self._input_by_topic[topic]
        batch = topic_input.decode(records)
        kind = topic_input.table.erased_with
        # An erasure holds its position, so it need not wait behind a flood.
        if kind and batch.erased_ids:
            await asyncio.to_thread(self._archive.add_erasures, kind, batch.erased_ids, batch.erasure_positions)
            self._upkeep.request()
        self.flood_guard.check(records, batch.rejects)
        await outbox.set_aside(batch.rejects)

        rows = topic_input.rows(batch)
        self._buffered[topic_input.table].append(rows)
        self._buffered_bytes += rows.nbytes
        if self._buffered_bytes > _FLUSH_BYTES:
            await asyncio.to_thread(self._flush)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        is_due = time.monotonic() - self._flushed_at > _FLUSH_SECONDS
        if self._buffered and (final or is_due):
            await asyncio.to_thread(self._flush)
        return not self._buffered

    def _flush(self) -> None:
        try:
            for table, parts in self._buffered.items():
                self._write(table, pa.concat_tables(parts))
        except OSError as error:
            raise SubtoneError(f"cannot write to the archive: {error}") from None
        self._buffered.clear()
        self._buffered_bytes = 0
        self._flushed_at = time.monotonic()

    def _write(self, table: Table, rows: pa.Table) -> None:
        new_files = self._archive.append(table, rows)
        purge_new(self._archive, table, new_files)
        self._written_rows.labels(table.folder).inc(len(rows))


def _inputs_by_topic(settings: Settings, kinds: Sequence[Kind]) -> dict[str, Input]:
    inputs: dict[str, Input] = {}
    for kind in kinds:
        for topic in kind.topics:
            inputs[topic] = RawInput(topic, decoder_for(kind, settings))
    for kind in kinds:
        inputs[kind.output] = LabeledInput(kind.name)
    inputs[settings.topics.feedback] = FeedbackInput(registry_reader(settings))
    return inputs
