"""With aiokafka_unpacking.py, every use of aiokafka's internals, written against the version that pyproject.toml pins.

Importing this module applies the overrides of both. Stock aiokafka sends requests of any size, can lose sight of a
group's offsets, and has the broker create each topic that it asks about.
"""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, client
from aiokafka.consumer import consumer, fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import CoordinatorNotAvailableError, NotCoordinatorError, for_code
from aiokafka.producer import producer
from aiokafka.producer.message_accumulator import MessageAccumulator
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.structs import OffsetAndMetadata

from subtone_workers.core.records.record import Outgoing, Partition, Record
from subtone_workers.runtime.kafka import aiokafka_unpacking as unpacking
from subtone_workers.runtime.kafka.limits import MAX_REQUEST_BYTES

_CREATE_TOPICS_API = 19
_FIRST_VERSION_WITH_GROUP_ERRORS = 2
_PREFETCH_BACKOFF_SECONDS = 5


class ExtendedConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    """aiokafka's consumer, with public names for the private parts that we need."""

    @property
    def client(self) -> AIOKafkaClient:
        return self._client

    async def fetch_records(self, topic_ids: Mapping[str, str], wait_ms: int) -> dict[Partition, list[Record]]:
        """Return what has arrived, up to about `MAX_UNPACKED_BYTES`."""
        unpacking.fetch_context.set(unpacking.FetchContext(topic_ids))
        # While a backlog is still being worked on, aiokafka would soon ask for the idle partitions alone. The broker
        # holds that request for half a second, and the backlog's next fetch waits behind it.
        self._fetcher._prefetch_backoff = _PREFETCH_BACKOFF_SECONDS
        return dict(await self.getmany(timeout_ms=wait_ms))

    def pause_only(self, topics: Collection[str]) -> None:
        """Pause the partitions of these topics, and resume all others."""
        paused = self.paused()
        if not topics and not paused:
            return
        to_pause = {partition for partition in self.assignment() if partition.topic in topics}
        if to_pause == paused:
            return
        self.resume(*paused - to_pause)
        self.pause(*to_pause - paused)
        # The prefetcher may be waiting for the records of a partition that is now paused to be taken.
        self._fetcher._notify(self._fetcher._wait_consume_future)

    async def fetch_commits(self, partitions: Collection[Partition]) -> dict[Partition, OffsetAndMetadata]:
        """Ask the broker for the group's commits, with their metadata. A partition without one is left out."""
        return dict(await self._coordinator.fetch_committed_offsets(list(partitions)))

    async def first_offset(self, partition: Partition) -> int:
        first_offsets = await self.beginning_offsets([partition])
        return int(first_offsets[partition])

    def has_started(self) -> bool:
        return self._coordinator is not None

    def is_rebalancing(self) -> bool:
        return bool(self._subscription.reassignment_in_progress)

    def stable_assignment(self) -> Any:
        """Return None during a rebalance, and after each one a new object."""
        subscription = self._subscription.subscription
        if subscription is None or subscription._reassignment_in_progress:
            return None
        assignment = subscription.assignment
        if assignment is None or not assignment.active:
            return None
        return assignment

    def raise_group_error(self) -> None:
        """Raise the error, if any, on which the group coordinator has stopped."""
        self._coordinator.check_errors()

    async def leave_group(self) -> None:
        await self._coordinator._maybe_leave_group()


def positions_of(assignment: Any) -> dict[Partition, int]:
    """Return the next offset to read on each partition that has one, without awaiting anything."""
    positions = {}
    for partition in assignment.tps:
        state = assignment.state_value(partition)
        if state.has_valid_position:
            positions[partition] = state.position
    return positions


def fill_batch(batch: Any, records: Sequence[Outgoing]) -> int:
    """Add records until the batch is full, and return how many. This skips a wrapper that costs more than the work."""
    append = batch._builder.append
    now_ms = time.time_ns() // 10**6
    count = 0
    for key, value, headers in records:
        if append(count, now_ms, key, value, headers) is None:
            break
        count += 1
    batch._relative_offset = count
    return count


def compressed_size(batch: Any) -> int:
    """Return a batch's size in bytes. This closes it, so an idempotent producer can no longer send it."""
    return len(batch._build())


class _CappedAccumulator(MessageAccumulator):  # type: ignore[misc]
    def drain_by_nodes(self, ignore_nodes: Collection[int], muted_partitions: Collection[Partition] = ()) -> Any:
        """Leave for the next request what would make this one too large."""
        postponed = set(muted_partitions)
        request_bytes = Counter[int]()
        for partition, batches in self._batches.items():
            if partition in postponed:
                continue
            leader = self._cluster.leader_for_partition(partition)
            batch_bytes = batches[0]._builder.size()
            if request_bytes[leader] and request_bytes[leader] + batch_bytes > MAX_REQUEST_BYTES:
                postponed.add(partition)
            else:
                request_bytes[leader] += batch_bytes
        return super().drain_by_nodes(ignore_nodes, postponed)


class _GroupCoordinator(GroupCoordinator):  # type: ignore[misc]
    async def _send_req(self, request: Any) -> Any:
        """aiokafka takes a coordinator that is still loading or has moved for a group without offsets."""
        reply = await super()._send_req(request)
        if not isinstance(request, OffsetFetchRequest) or reply.API_VERSION < _FIRST_VERSION_WITH_GROUP_ERRORS:
            return reply
        if not reply.error_code:
            return reply
        error_type = for_code(reply.error_code)
        if error_type in (CoordinatorNotAvailableError, NotCoordinatorError):
            self.coordinator_dead()
        raise error_type(self.group_id)


class _MetadataRequest(MetadataRequest):  # type: ignore[misc]
    def prepare(self, versions: Mapping[int, object]) -> Any:
        # On the embedded broker, topics can be made in no other way.
        self._allow_auto_topic_creation = _CREATE_TOPICS_API not in versions
        return super().prepare(versions)


fetcher.MemoryRecords = unpacking.Batches
fetcher.PartitionRecords = unpacking.PartitionRecords
fetcher.FetchResult = unpacking.FetchResult
consumer.GroupCoordinator = _GroupCoordinator
producer.MessageAccumulator = _CappedAccumulator
client.MetadataRequest = _MetadataRequest
