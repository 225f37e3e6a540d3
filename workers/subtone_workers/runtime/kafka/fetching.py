"""The half of our Faust overrides that runs in the consumer's thread: it joins the group, and fetches chunks."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from typing import Any, Protocol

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

from subtone_workers.core.records.record import Partition, Record
from subtone_workers.runtime.kafka.aiokafka_overrides import fetch
from subtone_workers.runtime.kafka.claims import Claim, holds_claim
from subtone_workers.runtime.kafka.topic_ids import TopicIds
from subtone_workers.runtime.loop.failure import is_passing, start_again
from subtone_workers.runtime.loop.floods import FloodGuard

log = logging.getLogger(__name__)
FAUST_LOG = logging.getLogger("faust")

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


class App(Protocol):
    """What the thread asks of the Faust app."""

    conf: Any
    claim: Claim
    connection: dict[str, Any]
    hooks: Hooks


class FetchingThread(driver.AIOKafkaConsumerThread):
    app: App  # type: ignore[assignment]
    logger = FAUST_LOG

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
