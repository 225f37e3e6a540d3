"""A process's side of the in-memory broker: the implementation of `runtime.broker`."""

import asyncio
import zlib

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.records.record import Partition, size_of
from subtone_workers.runtime.broker import (
    BrokerError,
    CommitRefusedError,
    Fetch,
    NoSuchTopicError,
    OffsetOutOfRange,
    Progress,
    TooLargeError,
    TopicRecreated,
    UnavailableError,
)
from tests.support.memory_broker import Fault, Step

REQUEST_SECONDS = 0.002
FETCH_WAIT_SECONDS = 0.1
SESSION_SECONDS = 8


class Connection:
    """Implements `runtime.broker.Broker` for one process. Once it has crashed, none of its requests arrives."""

    def __init__(self, server, on_crash=lambda: None):
        self.server = server
        self.has_crashed = False
        self._on_crash = on_crash
        self._consumers = []

    def consumer(self, subscription, listener):
        self._consumers.append(MemoryConsumer(self, subscription, listener))
        return self._consumers[-1]

    def producer(self):
        return MemoryProducer(self)

    def read_topic(self, topic):
        if topic not in self.server.topics:
            raise SubtoneError(f"there is no topic {topic}; `subtone topics --create` makes it")
        yield from self.server.read(topic)

    def crash(self):
        self.has_crashed = True
        for consumer in self._consumers:
            consumer.vanish()
        self._on_crash()

    async def request(self, step, topics, carry_out, refusal=None):
        """Carry out a request on the server, unless a fault comes between."""
        fault = self.server.next_fault(step, topics)
        await self._travel(fault)
        if fault is Fault.REFUSE and refusal:
            raise refusal
        carry_out()
        if fault is Fault.CRASH_AFTER:
            self.crash()
        await self._travel(None)
        if fault is Fault.TIME_OUT and refusal:
            raise UnavailableError("RequestTimedOutError")

    async def _travel(self, fault):
        if fault is Fault.CRASH_BEFORE:
            self.crash()
        for consumer in self._consumers:
            if fault is Fault.REBALANCE:
                consumer.group.rebalance()
            elif fault is Fault.FREEZE:
                consumer.group.leave(consumer)
                await asyncio.sleep(SESSION_SECONDS)
        await asyncio.sleep(REQUEST_SECONDS)
        if self.has_crashed or fault is Fault.LOSE:
            await asyncio.Future()


class MemoryProducer:
    def __init__(self, connection):
        self._connection = connection
        self._server = connection.server

    async def start(self):
        pass

    async def stop(self):
        pass

    async def partition_count(self, topic):
        return len(self._topic(topic).logs)

    async def send(self, topic, partition, records):
        await self._produce(Partition(topic, partition), records, max(map(size_of, records)))

    async def send_compressed(self, topic, partition, records):
        parts = []
        for key, value, headers in records:
            parts += [key or b"", value or b"", repr(headers).encode()]
        await self._produce(Partition(topic, partition), records, len(zlib.compress(b"".join(parts), 1)))

    async def _produce(self, partition, records, size):
        if size > self._topic(partition.topic).max_message_bytes:
            raise TooLargeError("MessageSizeTooLargeError")
        refusal = BrokerError("TopicAuthorizationFailedError")
        await self._connection.request(
            Step.PRODUCE, [partition.topic], lambda: self._server.append(partition, records), refusal
        )

    def _topic(self, name):
        if name not in self._server.topics:
            raise NoSuchTopicError("UnknownTopicOrPartitionError")
        return self._server.topics[name]


class MemoryConsumer:
    def __init__(self, connection, subscription, listener):
        self.topics = subscription.topics
        self.may_commit = False
        self.group = connection.server.groups[subscription.group]
        self._connection = connection
        self._server = connection.server
        self._max_records = subscription.max_records
        self._listener = listener
        self._is_started = False
        self._callback = None
        self._topic_ids = {}
        self._owned = set()
        self._positions = None
        """None during a rebalance, and after each one a new mapping."""

    async def start(self):
        self._is_started = True
        self.group.join(self)

    async def stop(self):
        self._is_started = False
        self.group.leave(self)

    def vanish(self):
        self._is_started = False
        if self._callback:
            self._callback.cancel()
        self.group.leave(self)

    def revoke(self):
        self._positions = None
        self._callback = asyncio.create_task(self._listener.on_revoked())
        return self._callback

    def assign(self, partitions):
        # A set's order changes from run to run.
        in_order = dict.fromkeys(sorted(partitions))

        async def take_over():
            self._owned = partitions
            self.may_commit = self in self.group.members
            await self._listener.on_assigned(in_order.keys())
            self._positions = {partition: self._starting_offset(partition) for partition in in_order}

        self._callback = asyncio.create_task(take_over())
        return self._callback

    async def fetch(self, *, skipping=frozenset(), may_wait=True):
        await self._wait_for_assignment()
        positions = self._positions
        resets = self._reset_lost_offsets()
        records = self._take_records(skipping)
        fetch = Fetch(records, dict(positions), lambda: self._positions is positions, resets)
        if records:
            topics = [partition.topic for partition in records]
            await self._connection.request(Step.FETCH, topics, lambda: None)
        else:
            await asyncio.sleep(FETCH_WAIT_SECONDS if may_wait else 0)
        return fetch

    async def dispatch(self, fetch, process):
        await process(fetch)
        return True

    async def commit(self, offsets):
        refusal = CommitRefusedError("CommitFailedError")

        def store():
            if not self.may_commit:
                raise refusal
            assert offsets.keys() <= self._owned, "a commit on another member's partition"
            self.group.committed.update(offsets)

        await self._connection.request(Step.COMMIT, [], store, refusal)

    async def seek(self, fetch, offsets):
        if fetch.is_current():
            self._positions.update(offsets)

    async def progress(self):
        if self._positions is None or self._server.topics.keys().isdisjoint(self.topics):
            return None
        progress = {}
        for partition in self._positions:
            progress[partition] = Progress(self.group.committed.get(partition, 0), self._server.log(partition).end)
        return progress

    async def _wait_for_assignment(self):
        while True:
            if self._is_started and self not in self.group.members:
                self._positions = None
                self.group.join(self)
            if self._positions is not None:
                self.group.follow_new_partitions()
                return
            await asyncio.sleep(FETCH_WAIT_SECONDS)

    def _starting_offset(self, partition):
        return self.group.committed.get(partition, self._server.log(partition).start)

    def _reset_lost_offsets(self):
        resets = []
        for partition, position in self._positions.items():
            log = self._server.log(partition)
            topic_id = self._server.topics[partition.topic].id
            if self._topic_ids.setdefault(partition, topic_id) != topic_id:
                self._topic_ids[partition] = topic_id
                resets.append(TopicRecreated(partition))
            elif not log.start <= position <= log.end:
                resets.append(OffsetOutOfRange(partition, position, log.start))
        for reset in resets:
            self._positions[reset.partition] = self._server.log(reset.partition).start
        return resets

    def _take_records(self, skipping):
        records = {}
        room = self._max_records
        for partition, position in self._positions.items():
            log = self._server.log(partition)
            if position == log.end or not room or partition.topic in skipping:
                continue
            unread = [record for record in log.records if record.offset >= position]
            taken = unread[:room]
            self._positions[partition] = unread[room].offset if len(unread) > room else log.end
            room -= len(taken)
            if taken:
                records[partition] = taken
        return records
