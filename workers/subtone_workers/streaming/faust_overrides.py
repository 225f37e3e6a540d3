"""Every override of Faust's and aiokafka's internals, written against the versions that pyproject.toml pins.

Stock Faust drops fetched records in several places, and commits past them. Here, one fetch becomes one Faust event,
the next is not handed over until the agent has finished it, and only the positions of finished fetches are committed.
Faust's own acknowledgements are not used. Whatever else goes wrong can stall a worker, but cannot skip a record.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.errors import (
    CommitFailedError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, Message

from subtone_schemas.errors import SubtoneError
from subtone_workers.streaming.dead_letters import Outgoing
from subtone_workers.streaming.failure import fail, failing_on_error
from subtone_workers.streaming.record import Record

log = logging.getLogger(__name__)
_faust_log = logging.getLogger("faust")
T = TypeVar("T")

CONSUMER_OPTIONS = {
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    # We reset offsets ourselves, to tell the user when records went missing before we could read them.
    "auto_offset_reset": "none",
    # The smallest session that brokers allow by default is 6 s; another worker takes over soon after it ends.
    "session_timeout_ms": 8_000,
    "heartbeat_interval_ms": 1_000,
    "rebalance_timeout_ms": 30_000,
    "request_timeout_ms": 40_000,
    "metadata_max_age_ms": 5_000,
    "fetch_max_bytes": 6 * 2**20,
    # So that a process with few partitions gets batches as large as one with many.
    "max_partition_fetch_bytes": 3 * 2**20,
}


@dataclass
class Chunk:
    """All that one fetch returned. The agent sets `finished` once the records may be committed."""

    records: Mapping[TopicPartition, list[Record]] = field(repr=False)
    positions: dict[TopicPartition, int]
    is_current: Callable[[], bool]
    finished: asyncio.Event = field(default_factory=asyncio.Event)


class Hooks(Protocol):
    """What the consumer asks of the batch loop."""

    async def checkpoint(self, *, final: bool) -> bool: ...

    async def assigned(self, partitions: set[TopicPartition]) -> None: ...

    def offset_reset(self, partition: TopicPartition, wanted: int, first: int) -> None: ...


class ChunkSchema(faust.Schema[Any, Any]):
    """Decodes nothing, because Faust acknowledges a record that it cannot decode."""

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


def fill_batch(batch: Any, records: Sequence[Outgoing]) -> int:
    """Add records until the batch is full, and return how many. This skips a wrapper that costs more than the work."""
    append, now, count = batch._builder.append, time.time_ns() // 10**6, 0
    for key, value, headers in records:
        if append(count, now, key, value, headers) is None:
            break
        count += 1
    batch._relative_offset = count
    return count


class _Unpacker(fetcher.PartitionRecords):  # type: ignore[misc]
    """Builds our own light records, straight from the generator."""

    def __iter__(self) -> Any:
        return self._records_iterator or iter(())

    def _consumer_record(self, tp: TopicPartition, record: Any) -> Record:
        return Record(tp.topic, tp.partition, record.offset, record.timestamp, record.key, record.value, record.headers)


fetcher.PartitionRecords = _Unpacker


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    app: "ChunkApp"
    logger = _faust_log
    _missing_topics: Set[str] = frozenset()

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        # Faust's own reads aborted transactions, and with SASL it drops the TLS context.
        return AIOKafkaConsumer(group_id=self.app.conf.id, **CONSUMER_OPTIONS, **self.app.connection)

    async def fetch(self) -> Chunk:
        consumer = self._ensure_consumer()
        # While a backlog is still being worked on, aiokafka would soon ask for the idle partitions alone. The broker
        # holds that request for half a second, and the backlog's next fetch waits behind it.
        consumer._fetcher._prefetch_backoff = 5
        try:
            records = await consumer.getmany(timeout_ms=500)
        except UnicodeDecodeError:
            raise SubtoneError(
                "a record has a header name that is not UTF-8; move the group's offset past it"
            ) from None
        except NoOffsetForPartitionError as error:
            records = {}
            await self._rewind(error.args[0])
        except OffsetOutOfRangeError as error:
            records = {}
            for partition, wanted in error.args[0].items():
                self.app.hooks.offset_reset(partition, wanted, await self._rewind(partition))
        # Nothing is awaited between a fetch and here, so these positions are just past its records. They are also
        # past any transaction markers and compacted gaps that follow, so lag reaches zero.
        subscription = consumer._subscription.subscription
        assignment = subscription.assignment
        states = {partition: assignment.state_value(partition) for partition in assignment.tps}
        positions = {partition: state.position for partition, state in states.items() if state.has_valid_position}
        return Chunk(records, positions, lambda: assignment.active and not subscription._reassignment_in_progress)

    async def _rewind(self, partition: TopicPartition) -> int:
        consumer = self._ensure_consumer()
        first: int = (await consumer.beginning_offsets([partition]))[partition]
        if partition in consumer.assignment():
            consumer.seek(partition, first)
        return first

    async def ends(self) -> dict[TopicPartition, tuple[int, int]] | None:
        consumer = self._ensure_consumer()
        # Faust never looks at a failed JoinGroup or SyncGroup, and stays alive with nothing to read.
        consumer._coordinator.check_errors()
        if consumer._subscription.reassignment_in_progress:
            return None
        await consumer._client.force_metadata_update()
        topics = consumer.subscription()
        if forbidden := topics & consumer._client.cluster.unauthorized_topics:
            raise TopicAuthorizationFailedError(", ".join(sorted(forbidden)))
        missing = {topic for topic in topics if not consumer.partitions_for_topic(topic)}
        if missing - self._missing_topics:
            log.warning("Waiting for %s to exist", ", ".join(sorted(missing)))
        self._missing_topics = missing
        if missing == topics:
            return None
        partitions = list(consumer.assignment())
        if not partitions:
            return {}
        committed = await consumer._coordinator.fetch_committed_offsets(partitions)
        ends = await consumer.end_offsets(partitions)
        return {each: (committed[each].offset if each in committed else 0, end) for each, end in ends.items()}


class ChunkConsumer(driver.Consumer):
    """Hands the agent one fetch at a time."""

    app: "ChunkApp"
    _thread: _ConsumerThread
    logger = _faust_log

    def __post_init__(self) -> None:
        self._turn = asyncio.Lock()
        self._finished: dict[TopicPartition, int] = {}
        self._uncommitted = False
        self._closing = False

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def _in_thread(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._thread.thread_loop))

    async def _drain_messages(self, _: Any) -> None:
        while not self._closing:
            chunk = await self._in_thread(self._thread.fetch())
            while not await self._hand_over(chunk):
                await self.can_resume_flow.wait()

    async def _hand_over(self, chunk: Chunk) -> bool:
        async with self._turn:
            # After any rebalance aiokafka starts again from the committed offsets, so an older chunk comes again.
            if self._closing or not chunk.is_current():
                return True
            if not self.flow_active:
                return False
            if chunk.records:
                topic, partition = next(iter(chunk.records))
                generation = self.app.consumer_generation_id
                value: Any = chunk
                await self.callback(Message(topic, partition, 0, 0, 0, None, None, value, None, 0, 0,
                                            generation_id=generation))  # fmt: skip
                await chunk.finished.wait()
            self._uncommitted |= chunk.positions != self._finished
            self._finished = chunk.positions
            return True

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        async with self._turn:
            # Faust commits once more as it stops, when the outbox is already closed.
            return not self._closing and await self._commit_finished(final=False)

    async def _commit_finished(self, *, final: bool) -> bool:
        if not await self.app.hooks.checkpoint(final=final) or not (self._uncommitted and self._finished):
            return False
        try:
            await self._in_thread(self._thread._ensure_consumer().commit(self._finished))
        except CommitFailedError:
            log.warning("The group moved on before a commit; the latest records will be processed again")
            return False
        self._uncommitted = False
        return True

    async def _settle(self) -> None:
        """Finish and commit the work in hand, before Faust clears its queues."""
        async with self._turn:
            self.stop_flow()
            await self._commit_finished(final=True)
            self._finished = {}

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        # aiokafka would only log an error from here.
        with failing_on_error():
            await self._settle()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        async with self._turn:
            self.stop_flow()
            with failing_on_error():
                await self.app.hooks.assigned({TopicPartition(*each) for each in assigned})
        await super().on_partitions_assigned(assigned, generation_id)

    async def perform_seek(self) -> None:
        """Stay in place: nothing fetched was dropped, and seeking back would repeat it out of order."""

    async def ends(self) -> dict[TopicPartition, tuple[int, int]] | None:
        """Return each assigned partition's committed offset and end, or None while there is no group or no input."""
        return await self._in_thread(self._thread.ends())

    def has_finished(self, partition: TopicPartition, offset: int) -> bool:
        return self._finished.get(partition, -1) >= offset

    async def finish(self) -> None:
        self._closing = True
        await self._settle()


class ChunkApp(faust.App):
    """A Faust app with no web server, data folder, leader topic or topic creation."""

    consumer: ChunkConsumer
    logger = _faust_log

    def __init__(self, group: str, connection: dict[str, Any], hooks: Hooks) -> None:
        super().__init__(
            group,
            broker="kafka://unused",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            broker_commit_interval=1.0,
        )
        self.connection, self.hooks = connection, hooks
        # Faust's producer only logs a rejected record, so the outbox has its own.
        self.boot_strategy.enable_kafka_producer = False

    def _new_consumer(self) -> ChunkConsumer:
        return ChunkConsumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            loop=self.loop,
            beacon=self.beacon,
        )

    def _create_directories(self) -> None:
        """Write nothing to the working folder, which may be read-only."""

    def _crash(self, reason: BaseException) -> None:
        fail(reason)
