"""A role whose state is kept by a key that its input is not partitioned by, such as the outlet.

It sends each item through a repartition topic to the one process that owns its key, and hands the items over in their
order of arrival. The results are then the same with any number of processes, and after any crash.
"""

import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Generic, NamedTuple, TypeVar

import msgspec

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Outgoing, Partition, Record, Rejects, by_partition
from subtone_workers.runtime.kafka.limits import MAX_REQUEST_BYTES
from subtone_workers.runtime.loop.outbox import Outbox, partition_of
from subtone_workers.runtime.loop.role import Role
from subtone_workers.runtime.state.merge import Marks, Merge, Routed
from subtone_workers.runtime.state.snapshots import Held, Snapshots
from subtone_workers.runtime.state.stored_state import STATE_FORMAT, StoredState

_CLOCK_SKEW = 2000
"""Milliseconds by which the clocks of producers and of this process may differ."""

S = TypeVar("S")


class Keyed(msgspec.Struct, Generic[S]):
    merge: Merge
    state: S


class Item(NamedTuple):
    key: str
    content: bytes


class _Message(msgspec.Struct, array_like=True, gc=False):
    """Several groups may share a repartition topic, so each reads only its own."""

    group: str
    routed: Routed | None = None
    marks: Marks | None = None
    format: int = 1
    is_forwarded: bool = False


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Message).decode


class KeyedRole(Role, Generic[S]):
    most_shares: int | None = None

    def __init__(self, settings: Settings, group: str, shape: type[S], *, source: str, by_key: str, sink: str) -> None:
        super().__init__(settings, group, [source, by_key], destination=f"{sink} {by_key} {settings.topics.state}")
        self._source = source
        self._by_key = by_key
        self._sink = sink
        self._snapshots = Snapshots(settings, Keyed[shape], lambda: Keyed(Merge(), shape()))  # type: ignore[valid-type]
        self._unsent_marks: dict[int, int] = {}
        self.shares = 0
        """The number of partitions that the keys are spread over. It stays as it was when the group first ran."""

    @abstractmethod
    async def route(self, records: Sequence[Record]) -> Sequence[Item | BadRecordError | None]:
        """Return each input record's item, if it has one."""

    @abstractmethod
    def apply(self, state: S, items: Sequence[Routed], second: int) -> tuple[Sequence[Outgoing], bool]:
        """Take all the items that arrived before this second. Return the output, and whether the state changed."""

    @abstractmethod
    def regroup(self, states: Sequence[S], is_ours: Callable[[str], bool]) -> S:
        """Make one partition's state from those that format 1 stored for all partitions."""

    def upgraded_key(self, key: str) -> str:
        """Return today's spelling of a key that format 1 stored."""
        return key

    @property
    def states(self) -> list[S]:
        return [held.state.state for held in self._snapshots.held.values()]

    async def assign(self, partitions: Collection[Partition]) -> None:
        self._snapshots.assign(self.group, [each for each in partitions if each.topic == self._by_key])
        self._unsent_marks = {}

    def caught_up(self, partitions: Collection[Partition], at: float) -> None:
        self._unsent_marks |= {each.partition: int(1000 * at) for each in partitions if each.topic == self._source}

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        await self._load(outbox)
        if topic == self._source:
            await self._repartition(records, outbox)
            return
        for partition, share in by_partition(records).items():
            await self._merge(self._snapshots.held[partition], share, outbox)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        if self._unsent_marks and not final:
            await self._load(outbox)
            times = {partition: at - _CLOCK_SKEW for partition, at in self._unsent_marks.items()}
            self._unsent_marks = {}
            marks = Marks(await outbox.partition_count(self._source), times)
            message = _encode(_Message(self.group, None, marks, STATE_FORMAT))
            await outbox.broadcast(self._by_key, message, self.shares)
        return await self._snapshots.save(outbox, at_once=final)

    async def _load(self, outbox: Outbox) -> None:
        if self.shares and not self._snapshots.unloaded:
            return
        stored = await self._snapshots.read(outbox)
        partitions = await outbox.partition_count(self._by_key)
        self.shares = stored.shares or self.most_shares or partitions
        if self.shares > partitions:
            raise SubtoneError(f"the state of {self.group} needs {self.shares} partitions of {self._by_key}")
        if not stored.shares:
            await self._snapshots.save_shares(outbox, self.shares)
        self._snapshots.restore(stored)
        self._upgrade(stored)

    def _upgrade(self, stored: StoredState) -> None:
        """Format 1 put keys on other partitions. Its snapshots stay until every share has taken what is now its own."""
        snapshots = [stored.best(partition, 1) for partition in stored.partitions]
        earlier = [self._snapshots.decode(snapshot) for snapshot in snapshots if snapshot]
        if not earlier:
            return
        is_done = all(stored.best(share, STATE_FORMAT) for share in range(self.shares))
        for partition, held in self._snapshots.held.items():
            held.changed = True
            if not is_done:
                held.stored_keys = stored.keys(partition, STATE_FORMAT)
            if not stored.best(partition, STATE_FORMAT):
                self._take_own_keys(held.state, partition, earlier)

    def _take_own_keys(self, ours: Keyed[S], partition: int, earlier: Sequence[Keyed[S]]) -> None:
        def is_ours(key: str) -> bool:
            return partition_of(key.encode(), self.shares) == partition

        ours.state = self.regroup([each.state for each in earlier], is_ours)
        waiting = [self._upgraded(routed) for each in earlier for routed in each.merge.waiting]
        ours.merge.waiting = [routed for routed in waiting if is_ours(routed.key)]

    def _upgraded(self, routed: Routed) -> Routed:
        return msgspec.structs.replace(routed, key=self.upgraded_key(routed.key))

    async def _repartition(self, records: Sequence[Record], outbox: Outbox) -> None:
        now = time.time_ns() // 10**6
        outputs: list[Outgoing] = []
        rejects: Rejects = []
        latest = {}
        for record, item in zip(records, await self.route(records), strict=True):
            arrival = min(record.timestamp, now)
            latest[record.partition] = arrival
            if isinstance(item, BadRecordError):
                rejects.append((record, item))
            elif item:
                routed = Routed(record.partition, (record.offset, 0), arrival, item.key, item.content)
                message = _encode(_Message(self.group, routed, None, STATE_FORMAT))
                if len(message) > MAX_REQUEST_BYTES:
                    rejects.append((record, BadRecordError("too_large", "the record is too large to pass on")))
                else:
                    outputs.append((item.key.encode(), message, []))
        self.flood_guard.check(records, rejects)
        await outbox.set_aside(rejects)
        await outbox.send(self._by_key, outputs, self.shares)
        self._unsent_marks |= latest

    async def _merge(self, held: Held[Keyed[S]], records: Sequence[Record], outbox: Outbox) -> None:
        merge = held.state.merge
        before = merge.second
        forwarded: list[Outgoing] = []
        rejects: Rejects = []
        for record in records:
            try:
                message = _decode(record.value or b"")
            except ValueError:
                rejects.append((record, BadRecordError("not_internal", "only Subtone may write to this topic")))
                continue
            if message.group != self.group:
                continue
            if message.marks:
                merge.mark(message.marks)
            elif message.routed and message.format < STATE_FORMAT:
                forwarded += self._forward(merge, message.routed)
            elif message.routed:
                (merge.waiting.append if message.is_forwarded else merge.add)(message.routed)
                held.changed = True
        await outbox.set_aside(rejects)
        await outbox.send(self._by_key, forwarded, self.shares)
        held.note_read(records)
        items = merge.release()
        if merge.second > before:
            outputs, changed = self.apply(held.state.state, items, merge.second)
            await outbox.send(self._sink, outputs)
            held.changed |= changed

    def _forward(self, merge: Merge, routed: Routed) -> list[Outgoing]:
        """Send an item that format 1 routed on to its key's owner, unless it is a repeat."""
        if not merge.is_new(routed):
            return []
        routed = self._upgraded(routed)
        return [(routed.key.encode(), _encode(_Message(self.group, routed, None, STATE_FORMAT, True)), [])]
