"""With fetching.py, every override of Faust's internals, written against the version that pyproject.toml pins.

Stock Faust drops fetched records in several places, and commits past them. So here Faust neither fetches, seeks nor
commits on its own, and its acknowledgements are not used. It keeps the group membership and runs the agent, and the
batch loop decides the rest.
"""

import asyncio
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, Message

from subtone_workers.core.records.record import Partition
from subtone_workers.runtime.broker import GroupListener
from subtone_workers.runtime.kafka.fetching import FAUST_LOG, FetchingThread
from subtone_workers.runtime.kafka.group_claims import Claims


class PassThroughSchema(faust.Schema[Any, Any]):
    """Decodes nothing, because Faust acknowledges a record that it cannot decode."""

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class Consumer(driver.Consumer):
    """Tells the listener of a rebalance before Faust acts on it."""

    app: "App"
    _thread: FetchingThread
    logger = FAUST_LOG

    @property
    def thread(self) -> FetchingThread:
        return self._thread

    async def send_to_agent(self, partition: Partition, event: Any) -> None:
        message = Message(
            partition.topic,
            partition.partition,
            offset=0,
            timestamp=0,
            timestamp_type=0,
            headers=None,
            key=None,
            value=event,
            checksum=None,
            serialized_key_size=0,
            serialized_value_size=0,
            generation_id=self.app.consumer_generation_id,
        )
        await self.callback(message)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        # The work in hand is finished and committed first, because Faust then clears its queues.
        await self.app.listener.on_revoked()
        self.stop_flow()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await self.app.listener.on_assigned({Partition(*partition) for partition in assigned})
        self.stop_flow()
        await super().on_partitions_assigned(assigned, generation_id)

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Commit nothing on Faust's timer, or as it stops."""
        return False

    async def perform_seek(self) -> None:
        """Stay in place: nothing fetched was dropped, and seeking back would repeat it out of order."""

    async def _drain_messages(self, _: Any) -> None:
        """Let the batch loop fetch, from the moment at which Faust would have begun to.

        This returns at once, because Faust crashes if it has to cancel it during a rebalance.
        """
        self.app.agent_is_ready.set()

    def _new_consumer_thread(self) -> FetchingThread:
        return FetchingThread(self, loop=self.loop, beacon=self.beacon)


class App(faust.App):
    """A Faust app with no web server, producer, data folder, leader topic or topic creation."""

    consumer: Consumer
    logger = FAUST_LOG

    def __init__(self, group: str, consumer_options: dict[str, Any], claims: Claims, listener: GroupListener) -> None:
        super().__init__(
            group,
            broker="kafka://unused",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
        )
        self.consumer_options = consumer_options
        self.claims = claims
        self.listener = listener
        self.agent_is_ready = asyncio.Event()
        self.boot_strategy.enable_kafka_producer = False

    def _new_consumer(self) -> Consumer:
        return Consumer(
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
        if not isinstance(reason, Exception):
            # A cancellation would pass for the batch loop's own, and not end the process.
            reason = RuntimeError(type(reason).__name__).with_traceback(reason.__traceback__)
        self.loop.call_soon_threadsafe(self.listener.on_error, reason)
