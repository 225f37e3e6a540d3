"""Every override of aiokafka's internals, written against the version that pyproject.toml pins.

Importing this module applies them. Stock aiokafka cannot read past some batches that brokers hold, unpacks any amount
of compressed data at once, sends requests of any size, can lose sight of a group's offsets, and has the broker create
each topic that it asks about.
"""

import struct
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from aiokafka import AIOKafkaConsumer, client
from aiokafka.consumer import consumer as consumer_module
from aiokafka.consumer import fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import CoordinatorNotAvailableError, CorruptRecordException, NotCoordinatorError, for_code
from aiokafka.producer import producer
from aiokafka.producer.message_accumulator import MessageAccumulator
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint_py

from subtone_schemas.position import UNKNOWN_TOPIC
from subtone_workers.core.records.record import Outgoing, Partition, Record
from subtone_workers.runtime.kafka.limits import MAX_REQUEST_BYTES, MAX_UNPACKED_BYTES

_CREATE_TOPICS_API = 19
_BATCH_START = struct.Struct(">qi")
"""A batch's first offset, and the length of the rest."""


@dataclass
class _Fetch:
    """What one call of `fetch` tells the overrides below it."""

    topic_ids: Mapping[str, str]
    bytes_left: int = MAX_UNPACKED_BYTES


_current_fetch: ContextVar[_Fetch] = ContextVar("current_fetch")


async def fetch(
    consumer: AIOKafkaConsumer, topic_ids: Mapping[str, str], wait_ms: int
) -> dict[Partition, list[Record]]:
    """Return what has arrived, up to about `MAX_UNPACKED_BYTES`."""
    _current_fetch.set(_Fetch(topic_ids))
    # While a backlog is still being worked on, aiokafka would soon ask for the idle partitions alone. The broker holds
    # that request for half a second, and the backlog's next fetch waits behind it.
    consumer._fetcher._prefetch_backoff = 5
    return dict(await consumer.getmany(timeout_ms=wait_ms))


def fill_batch(batch: Any, records: Sequence[Outgoing]) -> int:
    """Add records until the batch is full, and return how many. This skips a wrapper that costs more than the work."""
    append, now, count = batch._builder.append, time.time_ns() // 10**6, 0
    for key, value, headers in records:
        if append(count, now, key, value, headers) is None:
            break
        count += 1
    batch._relative_offset = count
    return count


def compressed_size(batch: Any) -> int:
    """This closes the batch, so an idempotent producer can no longer send it."""
    return len(batch._build())


class _Batches:
    """A partition's fetched bytes, with aiokafka's quick reader over them."""

    def __init__(self, content: bytes) -> None:
        self._reader = MemoryRecords(content)
        self._content = memoryview(content)
        self.has_next = self._reader.has_next
        self.next_batch = self._reader.next_batch
        self.size_in_bytes = self._reader.size_in_bytes

    def read_leniently(self, base_offset: int) -> list[Any]:
        """Read a batch again with the slow reader. Batches must be asked for in order."""
        while True:
            offset, length = _BATCH_START.unpack_from(self._content)
            end = _BATCH_START.size + length
            batch, self._content = self._content[:end], self._content[end:]
            if offset == base_offset:
                break
        reader = _DefaultRecordBatchPy(batch)
        reader._maybe_uncompress()
        reader._buffer = _LenientBytes(reader._buffer)
        return [reader._read_msg(decode_varint_py) for _ in range(reader._num_records)]


class _LenientBytes(bytes):
    """Brokers take a header name that is not UTF-8, and Java's client reads it like this."""

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _LenientBytes(found) if isinstance(found, bytes) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    """Unpacks a batch at a time, into our own light records. Only committed records are read."""

    _unread: list[Record] = []
    _batch_end = 0

    def take(self, most_records: int | None, current: _Fetch) -> list[Record]:
        taken: list[Record] = []
        while current.bytes_left > 0 and len(taken) != most_records and self.has_more():
            if not self._unread:
                self._unread = self._unpack_batch(current)
            room = len(self._unread) if most_records is None else most_records - len(taken)
            taken += self._unread[:room]
            self._unread = self._unread[room:]
            # A batch's end can lie past its last record, where compaction removed some.
            self.next_fetch_offset = self._unread[0].offset if self._unread else self._batch_end
        return taken

    def has_more(self) -> bool:
        return bool(self._unread or self._records.has_next())

    def _unpack_records(self) -> None:
        """aiokafka's generator would make a cycle, which keeps the fetched bytes until a rare collection."""

    def _unpack_batch(self, current: _Fetch) -> list[Record]:
        batch = self._records.next_batch()
        if not batch.validate_crc():
            raise CorruptRecordException(f"Invalid CRC - {self._tp}")
        first_wanted: int = self.next_fetch_offset
        self._batch_end = max(first_wanted, batch.next_offset)
        if not self._is_committed_data(batch):
            return []
        topic_id = current.topic_ids.get(self._tp.topic, UNKNOWN_TOPIC)
        try:
            records = self._convert(batch, topic_id)
        except UnicodeDecodeError:
            records = self._convert(self._records.read_leniently(batch.base_offset), topic_id)
        current.bytes_left -= sum(map(len, filter(None, map(attrgetter("value"), records))))
        if records and records[0].offset < first_wanted:
            return [record for record in records if record.offset >= first_wanted]
        return records

    def _convert(self, unpacked: Iterable[Any], topic_id: str) -> list[Record]:
        topic, partition = self._tp
        return [
            Record(topic, partition, each.offset, each.timestamp or 0, each.key, each.value, each.headers, topic_id)
            for each in unpacked
        ]

    def _is_committed_data(self, batch: Any) -> bool:
        if batch.producer_id is None:
            return True
        self._consume_aborted_up_to(batch.base_offset)
        if not batch.is_control_batch:
            return not (batch.is_transactional and batch.producer_id in self._aborted_producers)
        # Compaction can leave a control batch without its marker.
        if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in batch):
            self._aborted_producers.discard(batch.producer_id)
        return False


class _FetchResult(fetcher.FetchResult):  # type: ignore[misc]
    _partition_records: _PartitionRecords | None

    def getall(self, max_records: int | None = None) -> list[Record]:
        if not self._partition_records or not self.check_assignment(self._topic_partition):
            return []
        records = self._partition_records.take(max_records, _current_fetch.get())
        self._update_position()
        if not self._partition_records.has_more():
            self._partition_records = None
        return records


class _CappedAccumulator(MessageAccumulator):  # type: ignore[misc]
    def drain_by_nodes(self, ignore_nodes: Collection[int], muted_partitions: Collection[Partition] = ()) -> Any:
        """Leave for the next request what would make this one too large."""
        waiting = set(muted_partitions)
        sizes = Counter[int]()
        for partition, batches in self._batches.items():
            if partition not in waiting:
                leader = self._cluster.leader_for_partition(partition)
                size = batches[0]._builder.size()

                if sizes[leader] and sizes[leader] + size > MAX_REQUEST_BYTES:
                    waiting.add(partition)
                else:
                    sizes[leader] += size
        return super().drain_by_nodes(ignore_nodes, waiting)


class _GroupCoordinator(GroupCoordinator):  # type: ignore[misc]
    async def _send_req(self, request: Any) -> Any:
        """aiokafka takes a coordinator that is still loading or has moved for a group without offsets."""
        reply = await super()._send_req(request)
        if isinstance(request, OffsetFetchRequest) and reply.API_VERSION >= 2 and reply.error_code:
            error_type = for_code(reply.error_code)
            if error_type in (CoordinatorNotAvailableError, NotCoordinatorError):
                self.coordinator_dead()
            raise error_type(self.group_id)
        return reply


class _MetadataRequest(MetadataRequest):  # type: ignore[misc]
    def prepare(self, versions: Mapping[int, object]) -> Any:
        # On the embedded broker, topics can be made in no other way.
        self._allow_auto_topic_creation = _CREATE_TOPICS_API not in versions
        return super().prepare(versions)


fetcher.MemoryRecords = _Batches
fetcher.PartitionRecords = _PartitionRecords
fetcher.FetchResult = _FetchResult
consumer_module.GroupCoordinator = _GroupCoordinator
producer.MessageAccumulator = _CappedAccumulator
client.MetadataRequest = _MetadataRequest
