"""Every override of Faust's internals, written against the version that pyproject.toml pins.

Stock Faust drops fetched records in several places, and commits past them. Here, one fetch becomes one Faust event,
the next is not handed over until the agent has finished it, and only the positions of finished fetches are committed.
Faust's own acknowledgements are not used. Whatever else goes wrong can stall a worker, but cannot skip a record.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping, Set
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, Message

from subtone_workers.cluster.aiokafka_overrides import fetch
from subtone_workers.cluster.topic_ids import TopicIds
from subtone_workers.streaming.claims import Claim, holds_claim
from subtone_workers.streaming.failure import fail, failing_on_error, is_passing, start_again
from subtone_workers.streaming.floods import FloodGuard
from subtone_workers.streaming.record import Partition, Record

log = logging.getLogger(__name__)
_faust_log = logging.getLogger("faust")
T = TypeVar("T")

_PREPARING_SECONDS = 10
_PAUSE_SECONDS = 0.05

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

    flood_guard: FloodGuard

    async def checkpoint(self, *, final: bool) -> bool: ...

    async def assigned(self, partitions: set[TopicPartition]) -> None: ...

    def offset_reset(self, partition: TopicPartition, wanted: int, first: int) -> None: ...

    def topic_made_anew(self, partition: TopicPartition) -> None: ...


class ChunkSchema(faust.Schema[Any, Any]):
    """Decodes nothing, because Faust acknowledges a record that it cannot decode."""

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    app: "ChunkApp"
    logger = _faust_log

    def __post_init__(self) -> None:
        super().__post_init__()
        self._missing_topics: Set[str] = frozenset()
        self._topic_ids = TopicIds()
        self._prepared_assignment: object = None

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        # Faust's own reads aborted transactions, and with SASL it drops the TLS context.
        return AIOKafkaConsumer(group_id=self.app.conf.id, **CONSUMER_OPTIONS, **self.app.connection)

    async def fetch(self) -> Chunk:
        while (assignment := self._assignment()) is None or assignment is not self._prepared_assignment:
            await self._prepare(assignment)
        await self._follow_topic_ids()
        records = await self._read()
        if self._assignment() is not assignment:
            # The fetch spanned a rebalance, so its records are of an assignment that is not prepared.
            self._seek({partition: share[0].offset for partition, share in records.items()})
            return Chunk({}, {}, lambda: False)
        # Nothing is awaited between a fetch and here, so these positions are just past its records. They are also
        # past any transaction markers and compacted gaps that follow, so lag reaches zero.
        states = {partition: assignment.state_value(partition) for partition in assignment.tps}
        positions = {partition: state.position for partition, state in states.items() if state.has_valid_position}
        return Chunk(records, positions, lambda: self._assignment() is assignment)

    async def read_again(self, chunk: Chunk, offsets: Mapping[Partition, int]) -> None:
        if chunk.is_current():
            self._seek(offsets)

    def _assignment(self) -> Any:
        """Return None during a rebalance."""
        subscription = self._ensure_consumer()._subscription.subscription
        if subscription is None or subscription._reassignment_in_progress:
            return None
        assignment = subscription.assignment
        return assignment if assignment and assignment.active else None

    async def _prepare(self, assignment: Any) -> None:
        """Try to learn what must be known before an assignment is read."""
        consumer = self._ensure_consumer()
        if assignment is None:
            await asyncio.sleep(_PAUSE_SECONDS)
            return
        try:
            async with asyncio.timeout(_PREPARING_SECONDS):
                if self.app.claim.is_checked and not await holds_claim(consumer, self.app.claim.text):
                    await consumer._coordinator._maybe_leave_group()
                    start_again("Another deployment has just claimed this group")
                await self._topic_ids.ask(consumer._client, consumer.subscription())
        except (TimeoutError, KafkaError) as error:
            is_rebalancing = isinstance(error, CommitFailedError | IllegalStateError)
            if not (is_rebalancing or is_passing(error)):
                raise
            await asyncio.sleep(_PAUSE_SECONDS)
        else:
            self._prepared_assignment = assignment

    async def _read(self) -> dict[Partition, list[Record]]:
        try:
            return await fetch(self._ensure_consumer(), self._topic_ids.current, wait_ms=500)
        except NoOffsetForPartitionError as error:
            await self._rewind(error.args[0])
        except OffsetOutOfRangeError as error:
            for partition, wanted in error.args[0].items():
                self.app.hooks.offset_reset(partition, wanted, await self._rewind(partition))
            # The topic may have been made anew, and its records must not pass for the old one's.
            self._prepared_assignment = None
        return {}

    async def _follow_topic_ids(self) -> None:
        """Read a topic that was made anew from its start, even if it has already grown past our offsets."""
        made_anew = self._topic_ids.update()
        for partition in self._ensure_consumer().assignment() if made_anew else ():
            if partition.topic in made_anew:
                await self._rewind(partition)
                self.app.hooks.topic_made_anew(partition)

    async def _rewind(self, partition: Partition) -> int:
        first: int = (await self._ensure_consumer().beginning_offsets([partition]))[partition]
        self._seek({partition: first})
        return first

    def _seek(self, offsets: Mapping[Partition, int]) -> None:
        consumer = self._ensure_consumer()
        for partition, offset in offsets.items():
            if partition in consumer.assignment():
                consumer.seek(TopicPartition(*partition), offset)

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
        await self._topic_ids.ask(consumer._client, topics)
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
        self._read_until: dict[TopicPartition, int] = {}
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
            await self._note_finished(chunk)
            return True

    async def _note_finished(self, chunk: Chunk) -> None:
        flood_guard = self.app.hooks.flood_guard
        finished = chunk.positions | flood_guard.paused
        self._uncommitted |= finished != self._finished
        self._finished = finished
        self._read_until = chunk.positions
        if resumed := flood_guard.resume():
            self._read_until |= resumed
            await self._in_thread(self._thread.read_again(chunk, resumed))

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        async with self._turn:
            # Faust commits once more as it stops, when the outbox is already closed.
            return not self._closing and await self._commit_finished(final=False)

    async def _commit_finished(self, *, final: bool) -> bool:
        if not await self.app.hooks.checkpoint(final=final) or not (self._uncommitted and self._finished):
            return False
        try:
            claimed = {TopicPartition(*each): (offset, self.app.claim.text) for each, offset in self._finished.items()}
            await self._in_thread(self._thread._ensure_consumer().commit(claimed))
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
            self._read_until = {}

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

    def has_read(self, partition: TopicPartition, offset: int) -> bool:
        return self._read_until.get(partition, -1) >= offset

    async def finish(self) -> None:
        self._closing = True
        await self._settle()


class ChunkApp(faust.App):
    """A Faust app with no web server, data folder, leader topic or topic creation."""

    consumer: ChunkConsumer
    logger = _faust_log

    def __init__(self, group: str, claim: Claim, connection: dict[str, Any], hooks: Hooks) -> None:
        super().__init__(
            group,
            broker="kafka://unused",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            broker_commit_interval=1.0,
        )
        self.claim = claim
        self.connection = connection
        self.hooks = hooks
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
