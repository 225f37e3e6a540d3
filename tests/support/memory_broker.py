"""A broker in memory, with partitions, groups, size limits and faults. memory_rig.py runs roles on it.

tests/workers/runtime/test_broker.py holds it and Apache Kafka to the same contract.
"""

import asyncio
import enum
import itertools
import time
from collections import defaultdict
from dataclasses import dataclass, field

from subtone_workers.core.records.record import Partition, Record

MAX_MESSAGE_BYTES = 950_000
REBALANCE_TIMEOUT_SECONDS = 30


class Step(enum.Enum):
    """A request at which a fault can strike."""

    FETCH = enum.auto()
    """Only a fetch that returns records."""
    PRODUCE = enum.auto()
    COMMIT = enum.auto()


class Fault(enum.Enum):
    REFUSE = enum.auto()
    """The broker answers a produce or a commit with an error, and stores nothing."""
    TIME_OUT = enum.auto()
    """The broker stores a produce or a commit, and the client gives up waiting for the answer."""
    LOSE = enum.auto()
    """The request never arrives, and the client waits for ever."""
    CRASH_BEFORE = enum.auto()
    """The process dies before the broker gets the request."""
    CRASH_AFTER = enum.auto()
    """The process dies after the broker has carried out the request."""
    REBALANCE = enum.auto()
    """A rebalance begins while the request is under way."""
    FREEZE = enum.auto()
    """The request is held up until the group has moved on without the process."""


@dataclass
class _PlannedFault:
    fault: Fault
    step: Step
    topic: str | None
    requests_to_skip: int


@dataclass
class Log:
    """One partition. Its records may have gaps between their offsets."""

    records: list[Record] = field(default_factory=list)
    start: int = 0
    end: int = 0


@dataclass
class Topic:
    id: str
    logs: list[Log]
    max_message_bytes: int


class MemoryBroker:
    """The server's side. Each process gets a `Connection` to it, from memory_client.py."""

    def __init__(self):
        self.topics = {}
        self.groups = defaultdict(lambda: Group(self))
        self.planned_faults = []
        self._topic_ids = itertools.count(1)

    def create(self, topic, partitions=4, max_message_bytes=MAX_MESSAGE_BYTES):
        """Create a topic, or replace it with an empty one that has another id."""
        logs = [Log() for _ in range(partitions)]
        self.topics[topic] = Topic(f"topic-{next(self._topic_ids)}", logs, max_message_bytes)

    def partitions(self, topic):
        if topic not in self.topics:
            return []
        return [Partition(topic, number) for number in range(len(self.topics[topic].logs))]

    def log(self, partition):
        return self.topics[partition.topic].logs[partition.partition]

    def append(self, partition, records, timestamp=None):
        log = self.log(partition)
        topic_id = self.topics[partition.topic].id
        if timestamp is None:
            timestamp = time.time_ns() // 10**6
        for key, value, headers in records:
            log.records.append(Record(*partition, log.end, timestamp, key, value, tuple(headers), topic_id))
            log.end += 1

    def read(self, topic):
        return list(itertools.chain.from_iterable(log.records for log in self.topics[topic].logs))

    def delete_before(self, partition, offset):
        """Remove records as retention does."""
        log = self.log(partition)
        log.records = [record for record in log.records if record.offset >= offset]
        log.start = offset

    def inject(self, fault, step, topic=None, after=0):
        """Have a fault strike once: at the next such request, or after so many. A commit names no topic."""
        self.planned_faults.append(_PlannedFault(fault, step, topic, after))

    def next_fault(self, step, topics):
        for planned in self.planned_faults:
            if planned.step is not step or (planned.topic and planned.topic not in topics):
                continue
            planned.requests_to_skip -= 1
            if planned.requests_to_skip < 0:
                self.planned_faults.remove(planned)
                return planned.fault
        return None


class Group:
    """Rebalances as Kafka does: every member gives up all its partitions, and then all are dealt out again."""

    def __init__(self, broker):
        self.committed = {}
        self.members = []
        self._broker = broker
        self._dealt_partitions = set()
        self._is_outdated = False
        self._rebalancing = None

    def join(self, member):
        self.members.append(member)
        self.rebalance()

    def leave(self, member):
        if member in self.members:
            self.members.remove(member)
            member.may_commit = False
            self.rebalance()

    def rebalance(self):
        self._is_outdated = True
        if self._rebalancing is None or self._rebalancing.done():
            self._rebalancing = asyncio.create_task(self._rebalance_until_stable())

    def follow_new_partitions(self):
        if self._rebalancing.done() and self._subscribed_partitions() != self._dealt_partitions:
            self.rebalance()

    async def _rebalance_until_stable(self):
        while self._is_outdated:
            self._is_outdated = False
            await self._await_members({member: member.revoke() for member in self.members})
            if not self._is_outdated:
                assignments = self._deal()
                await self._await_members({member: member.assign(assignments[member]) for member in self.members})

    async def _await_members(self, callbacks):
        """Drop the members that do not answer in time."""
        if callbacks:
            await asyncio.wait(callbacks.values(), timeout=REBALANCE_TIMEOUT_SECONDS)
        for member, callback in callbacks.items():
            if not callback.done():
                self.leave(member)

    def _deal(self):
        self._dealt_partitions = self._subscribed_partitions()
        assignments = defaultdict(set)
        for turn, partition in enumerate(sorted(self._dealt_partitions)):
            readers = [member for member in self.members if partition.topic in member.topics]
            assignments[readers[turn % len(readers)]].add(partition)
        return assignments

    def _subscribed_partitions(self):
        partitions = set()
        for member in self.members:
            for topic in member.topics:
                partitions.update(self._broker.partitions(topic))
        return partitions
