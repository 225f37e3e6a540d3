"""What the batch loop needs from a message broker.

`runtime.kafka` implements it with Faust and aiokafka, and the tests also implement it in memory. One contract suite
runs on both. What is committed, and when, is decided by the loop alone.
"""

from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from subtone_workers.core.records.record import Outgoing, Partition, Record


class BrokerError(Exception):
    """The broker did not do what was asked. The message is the broker's name for the error."""


class NoSuchTopicError(BrokerError):
    """The topic does not exist."""


class TooLargeError(BrokerError):
    """The batch is too large, and none of it was stored. A smaller one may be taken."""


class UnavailableError(BrokerError):
    """The broker did not answer in time. The same request may work later."""


class CommitRefusedError(BrokerError):
    """The group has moved on without this member, so its latest records will be read again."""


class OffsetOutOfRange(NamedTuple):
    """The offset to read next no longer exists, so the partition is read from its first offset."""

    partition: Partition
    wanted: int
    first: int


class TopicRecreated(NamedTuple):
    """The topic was deleted and created again, so the partition is read from its start."""

    partition: Partition


OffsetReset = OffsetOutOfRange | TopicRecreated


@dataclass(frozen=True)
class Fetch:
    """All that one fetch returned."""

    records: Mapping[Partition, list[Record]] = field(repr=False)
    positions: Mapping[Partition, int]
    """The next offset to read on each assigned partition, past any transaction markers and compacted gaps."""
    is_current: Callable[[], bool]
    """False once a rebalance has begun. Reading then starts again from the committed offsets."""
    resets: Sequence[OffsetReset] = ()


class Progress(NamedTuple):
    """A group's committed offset on a partition, and the partition's end."""

    committed: int
    end: int

    @property
    def lag(self) -> int:
        return max(0, self.end - self.committed)


class Subscription(NamedTuple):
    group: str
    topics: Sequence[str]
    max_records: int
    """In one fetch."""


class GroupListener(Protocol):
    """What a consumer tells its owner. A rebalance waits for each call to return."""

    async def on_revoked(self) -> None:
        """All partitions are about to be taken away. This is the last chance to commit."""

    async def on_assigned(self, partitions: Set[Partition]) -> None:
        """These partitions are now ours, and no others."""

    def on_error(self, error: BaseException) -> None:
        """The consumer has failed in the background, and cannot go on."""


class Consumer(Protocol):
    """One member of a consumer group. It commits nothing unless it is told to."""

    async def start(self) -> None:
        """Join the group. The other methods may be called before this returns."""

    async def stop(self) -> None:
        """Leave the group."""

    async def fetch(self, *, skipping: Set[str] = frozenset(), may_wait: bool = True) -> Fetch:
        """Return what has arrived, except on the topics to skip. If nothing has, wait a short while if allowed."""

    async def dispatch(self, fetch: Fetch, process: Callable[[Fetch], Awaitable[None]]) -> bool:
        """Run `process` on a fetch, even an empty one, and wait for it. On Kafka, a Faust agent runs it.

        Return False without running it while a rebalance is being finished. The same records are then fetched again.
        """

    async def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Store the next offsets to read, or raise `CommitRefusedError`."""

    async def seek(self, fetch: Fetch, offsets: Mapping[Partition, int]) -> None:
        """Read on from these offsets, unless a rebalance has come since the fetch."""

    async def progress(self) -> dict[Partition, Progress] | None:
        """Ask about the assigned partitions. Return None during a rebalance, and while no input topic exists."""


class Producer(Protocol):
    """Each write returns once the broker has confirmed it, and raises `BrokerError` otherwise."""

    async def start(self) -> None: ...

    async def stop(self) -> None: ...

    async def partition_count(self, topic: str) -> int: ...

    async def send(self, topic: str, partition: int, records: Sequence[Outgoing]) -> None:
        """Write any number of records, once each and in order. After an error, no more can be sent."""

    async def send_compressed(self, topic: str, partition: int, records: Sequence[Outgoing]) -> None:
        """Write one compressed batch. After `TooLargeError` or `UnavailableError`, more can be sent."""


class Broker(Protocol):
    """One process's connection to a broker."""

    def consumer(self, subscription: Subscription, listener: GroupListener) -> Consumer: ...

    def producer(self) -> Producer: ...

    def read_topic(self, topic: str) -> Generator[Record, None, None]:
        """Yield all that a topic holds now, in order per partition. This blocks."""
