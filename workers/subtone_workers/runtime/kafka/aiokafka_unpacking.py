"""The overrides of aiokafka that turn fetched bytes into records. aiokafka_overrides.py applies them.

Stock aiokafka cannot read past some batches that brokers hold, and unpacks any amount of compressed data at once.
"""

import struct
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint_py

from subtone_schemas.position import UNKNOWN_TOPIC
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.kafka.limits import MAX_UNPACKED_BYTES

_BATCH_HEADER = struct.Struct(">qi")
"""A batch's first offset, and the length of the rest."""


@dataclass
class FetchContext:
    """What one fetch tells the overrides below it."""

    topic_ids: Mapping[str, str]
    bytes_left: int = MAX_UNPACKED_BYTES


fetch_context: ContextVar[FetchContext] = ContextVar("fetch_context")


class Batches:
    """A partition's fetched bytes, with aiokafka's quick reader over them."""

    def __init__(self, content: bytes) -> None:
        self._reader = MemoryRecords(content)
        self._content = memoryview(content)
        self.has_next = self._reader.has_next
        self.next_batch = self._reader.next_batch
        self.size_in_bytes = self._reader.size_in_bytes

    def read_leniently(self, base_offset: int) -> list[Any]:
        """Read a batch again with the slow reader. Batches must be asked for in order."""
        reader = _DefaultRecordBatchPy(self._skip_to_batch(base_offset))
        reader._maybe_uncompress()
        reader._buffer = _LenientBytes(reader._buffer)
        return [reader._read_msg(decode_varint_py) for _ in range(reader._num_records)]

    def _skip_to_batch(self, base_offset: int) -> memoryview:
        while True:
            offset, length = _BATCH_HEADER.unpack_from(self._content)
            end = _BATCH_HEADER.size + length
            batch = self._content[:end]
            self._content = self._content[end:]
            if offset == base_offset:
                return batch


class _LenientBytes(bytes):
    """Brokers take a header name that is not UTF-8, and Java's client reads it like this."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        if isinstance(item, bytes):
            return _LenientBytes(item)
        return item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    """Unpacks a batch at a time, into our own light records. Only committed records are read."""

    _unread: list[Record] = []
    _batch_end = 0

    def take(self, max_records: int | None, context: FetchContext) -> list[Record]:
        taken: list[Record] = []
        while context.bytes_left > 0 and len(taken) != max_records and self.has_more():
            if not self._unread:
                self._unread = self._unpack_batch(context)
            room = len(self._unread)
            if max_records is not None:
                room = max_records - len(taken)
            taken += self._unread[:room]
            self._unread = self._unread[room:]
            self.next_fetch_offset = self._next_offset()
        return taken

    def has_more(self) -> bool:
        return bool(self._unread or self._records.has_next())

    def _next_offset(self) -> int:
        if self._unread:
            return self._unread[0].offset
        # A batch's end can lie past its last record, where compaction removed some.
        return self._batch_end

    def _unpack_records(self) -> None:
        """aiokafka's generator would make a cycle, which keeps the fetched bytes until a rare collection."""

    def _unpack_batch(self, context: FetchContext) -> list[Record]:
        batch = self._records.next_batch()
        if not batch.validate_crc():
            raise CorruptRecordException(f"Invalid CRC - {self._tp}")
        first_wanted: int = self.next_fetch_offset
        self._batch_end = max(first_wanted, batch.next_offset)
        if not self._is_committed_data(batch):
            return []
        topic_id = context.topic_ids.get(self._tp.topic, UNKNOWN_TOPIC)
        try:
            records = self._convert(batch, topic_id)
        except UnicodeDecodeError:
            records = self._convert(self._records.read_leniently(batch.base_offset), topic_id)
        values = filter(None, map(attrgetter("value"), records))
        context.bytes_left -= sum(map(len, values))
        if records and records[0].offset < first_wanted:
            return [record for record in records if record.offset >= first_wanted]
        return records

    def _convert(self, raw_records: Iterable[Any], topic_id: str) -> list[Record]:
        topic, partition = self._tp
        return [
            Record(topic, partition, raw.offset, raw.timestamp or 0, raw.key, raw.value, raw.headers, topic_id)
            for raw in raw_records
        ]

    def _is_committed_data(self, batch: Any) -> bool:
        if batch.producer_id is None:
            return True
        self._consume_aborted_up_to(batch.base_offset)
        if not batch.is_control_batch:
            is_aborted = batch.is_transactional and batch.producer_id in self._aborted_producers
            return not is_aborted
        # Compaction can leave a control batch without its marker.
        if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in batch):
            self._aborted_producers.discard(batch.producer_id)
        return False


class FetchResult(fetcher.FetchResult):  # type: ignore[misc]
    """Keeps a paused partition's bytes. aiokafka would drop them, and fetch them again after each pause."""

    _partition_records: PartitionRecords | None

    @property
    def _is_paused(self) -> bool:
        return bool(self._assignment.active and self._assignment.state_value(self._topic_partition).paused)

    def calculate_backoff(self) -> float:
        """Return how long the next fetch from this partition's broker should wait for these records to be taken."""
        if self._is_paused:
            return 0
        return float(super().calculate_backoff())

    def getall(self, max_records: int | None = None) -> list[Record]:
        if self._is_paused:
            return []
        if not self._partition_records or not self.check_assignment(self._topic_partition):
            return []
        records = self._partition_records.take(max_records, fetch_context.get())
        self._update_position()
        if not self._partition_records.has_more():
            self._partition_records = None
        return records
