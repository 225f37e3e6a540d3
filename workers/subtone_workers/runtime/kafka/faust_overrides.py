"""With fetching.py, every override of Faust's internals, written against the version that pyproject.toml pins.

Stock Faust drops fetched records in several places, and commits past them. Here, one fetch becomes one Faust event,
the next is not handed over until the agent has finished it, and only the positions of finished fetches are committed.
Faust's own acknowledgements are not used. Whatever else goes wrong can stall a worker, but cannot skip a record.
"""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

import faust
from aiokafka import TopicPartition
from aiokafka.errors import (
    CommitFailedError,
)
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, Message

from subtone_workers.runtime.kafka.claims import Claim
from subtone_workers.runtime.kafka.fetching import FAUST_LOG, Chunk, FetchingThread, Hooks
from subtone_workers.runtime.loop.failure import fail, failing_on_error

log = logging.getLogger(__name__)
T = TypeVar("T")


class ChunkSchema(faust.Schema[Any, Any]):
    """Decodes nothing, because Faust acknowledges a record that it cannot decode."""

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class ChunkConsumer(driver.Consumer):
    """Hands the agent one fetch at a time."""

    app: "ChunkApp"
    _thread: FetchingThread
    logger = FAUST_LOG

    def __post_init__(self) -> None:
        self._turn = asyncio.Lock()
        self._finished: dict[TopicPartition, int] = {}
        self._read_until: dict[TopicPartition, int] = {}
        self._uncommitted = False
        self._closing = False

    def _new_consumer_thread(self) -> FetchingThread:
        return FetchingThread(self, loop=self.loop, beacon=self.beacon)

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
    logger = FAUST_LOG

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
