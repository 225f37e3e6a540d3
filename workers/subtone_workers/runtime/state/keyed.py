"""A role whose state is kept by a key that its input is not partitioned by, such as the outlet.

It sends each item through a repartition topic to the one process that owns its key, and hands the items over in their
order of arrival. The results are then the same with any number of processes, and after any crash.
"""

import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Outgoing, Partition, Record, Rejects, by_partition
from subtone_workers.runtime.kafka.limits import MAX_REQUEST_BYTES
from subtone_workers.runtime.loop.outbox import Outbox, partition_of
from subtone_workers.runtime.loop.role import Role
from subtone_workers.runtime.state.merge import Marks, Merge, Routed
from subtone_workers.runtime.state.messages import decode_message, encode_item, encode_marks
from subtone_workers.runtime.state.snapshots import Held, Snapshots
from subtone_workers.runtime.state.stored_state import FIRST_STATE_FORMAT, STATE_FORMAT, StoredState

_CLOCK_SKEW_MS = 2000
"""By how much the clocks of producers and of this process may differ."""

S = TypeVar("S")


class Shard(msgspec.Struct, Generic[S]):
    """All that is stored for one partition of the repartition topic."""

    merge: Merge
    state: S


class Item(NamedTuple):
    """What one input record contributes to its key's state."""

    key: str
    content: bytes


class Applied(NamedTuple):
    """What came of applying items to a state."""

    outputs: Sequence[Outgoing]
    state_changed: bool
    """Whether the state must be saved again."""
    copies: Mapping[str, Sequence[Outgoing]] = {}
    """What goes to other topics than the sink."""


class KeyedRole(Role, Generic[S]):
    """Reads `source`, repartitions its items through `by_key`, and writes to `sink`. `shape` is the state's type."""

    max_shards: int | None = None

    def __init__(self, settings: Settings, group: str, shape: type[S], *, source: str, by_key: str, sink: str) -> None:
        super().__init__(settings, group, [source, by_key], destination=f"{sink} {by_key} {settings.topics.state}")
        self._source = source
        self._by_key = by_key
        self._sink = sink
        self._snapshots = Snapshots(settings, Shard[shape], lambda: Shard(Merge(), shape()))  # type: ignore[valid-type]
        self._unsent_marks: dict[int, int] = {}
        """How far in time each input partition has been read, in milliseconds."""
        self.shard_count = 0
        """The number of partitions that the keys are spread over. It stays as it was when the group first ran."""

    @abstractmethod
    async def route(self, records: Sequence[Record]) -> Sequence[Item | BadRecordError | None]:
        """Return each input record's item, if it has one."""

    @abstractmethod
    def apply(self, state: S, items: Sequence[Routed], second: int) -> Applied:
        """Update the state in place with all the items that arrived before this second."""

    @abstractmethod
    def regroup(self, states: Sequence[S], is_ours: Callable[[str], bool]) -> S:
        """Make one partition's state from those that format 1 stored for all partitions."""

    def upgraded_key(self, key: str) -> str:
        """Return today's spelling of a key that format 1 stored."""
        return key

    @property
    def states(self) -> list[S]:
        """The state of each partition that this process owns."""
        return [held.state.state for held in self._snapshots.held.values()]

    async def assign(self, partitions: Collection[Partition]) -> None:
        shards = [partition for partition in partitions if partition.topic == self._by_key]
        self._snapshots.assign(self.group, shards)
        self._unsent_marks = {}

    def caught_up(self, partitions: Collection[Partition], at: float) -> None:
        for partition in partitions:
            if partition.topic == self._source:
                self._unsent_marks[partition.partition] = int(1000 * at)

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        await self._load(outbox)
        if topic == self._source:
            await self._repartition(records, outbox)
            return
        for partition, partition_records in by_partition(records).items():
            held = self._snapshots.held[partition]
            await self._receive(held, partition_records, outbox)
            await self._apply_released(held, outbox)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        return await self.checkpoint_together([self], outbox, final=final)

    @staticmethod
    async def checkpoint_together(roles: Sequence["KeyedRole[Any]"], outbox: Outbox, *, final: bool) -> bool:
        """Save all the states or none. Roles that share offsets, and saved in turn, might never be durable at once."""
        if not final:
            for role in roles:
                await role._broadcast_marks(outbox)
            if any(role._snapshots.must_wait for role in roles):
                return False
        for role in roles:
            await role._snapshots.save(outbox, at_once=True)
        return True

    async def _repartition(self, records: Sequence[Record], outbox: Outbox) -> None:
        now_ms = time.time_ns() // 10**6
        items = await self.route(records)
        outputs: list[Outgoing] = []
        rejects: Rejects = []
        latest_arrivals = {}
        for record, item in zip(records, items, strict=True):
            arrival = min(record.timestamp, now_ms)
            latest_arrivals[record.partition] = arrival
            if isinstance(item, BadRecordError):
                rejects.append((record, item))
            elif item:
                routed = Routed(record.partition, (record.offset, 0), arrival, item.key, item.content)
                message = encode_item(self.group, routed)
                if len(message) > MAX_REQUEST_BYTES:
                    rejects.append((record, BadRecordError("too_large", "the record is too large to pass on")))
                else:
                    outputs.append((item.key.encode(), message, []))
        self.flood_guard.check(records, rejects)
        await outbox.set_aside(rejects)
        await outbox.send(self._by_key, outputs, self.shard_count)
        self._unsent_marks.update(latest_arrivals)

    async def _broadcast_marks(self, outbox: Outbox) -> None:
        if not self._unsent_marks:
            return
        await self._load(outbox)
        times = {partition: read_until - _CLOCK_SKEW_MS for partition, read_until in self._unsent_marks.items()}
        self._unsent_marks = {}
        marks = Marks(await outbox.partition_count(self._source), times)
        await outbox.broadcast(self._by_key, encode_marks(self.group, marks), self.shard_count)

    async def _receive(self, held: Held[Shard[S]], records: Sequence[Record], outbox: Outbox) -> None:
        """Add one partition of the repartition topic's items and marks to its merge."""
        merge = held.state.merge
        forwarded: list[Outgoing] = []
        rejects: Rejects = []
        for record in records:
            try:
                message = decode_message(record)
            except BadRecordError as error:
                rejects.append((record, error))
                continue
            if message.group != self.group:
                continue
            if message.marks:
                merge.mark(message.marks)
            elif message.routed is None:
                continue
            elif message.format < STATE_FORMAT:
                forwarded += self._forward(merge, message.routed)
            elif message.is_forwarded:
                merge.waiting.append(message.routed)
                held.changed = True
            else:
                merge.add(message.routed)
                held.changed = True
        await outbox.set_aside(rejects)
        await outbox.send(self._by_key, forwarded, self.shard_count)
        held.note_read(records)

    async def _apply_released(self, held: Held[Shard[S]], outbox: Outbox) -> None:
        shard = held.state
        released_until = shard.merge.second
        items = shard.merge.release()
        if shard.merge.second > released_until:
            applied = self.apply(shard.state, items, shard.merge.second)
            await outbox.send_all({self._sink: applied.outputs, **applied.copies})
            held.changed |= applied.state_changed

    async def _load(self, outbox: Outbox) -> None:
        """Read the number of shards and the state of ours, unless both are known."""
        if self.shard_count and not self._snapshots.unloaded:
            return
        stored = await self._snapshots.read(outbox)
        partitions = await outbox.partition_count(self._by_key)
        self.shard_count = stored.shard_count or self.max_shards or partitions
        if self.shard_count > partitions:
            raise SubtoneError(f"the state of {self.group} needs {self.shard_count} partitions of {self._by_key}")
        if not stored.shard_count:
            await self._snapshots.save_shard_count(outbox, self.shard_count)
        self._snapshots.restore(stored)
        self._upgrade(stored)

    def _upgrade(self, stored: StoredState) -> None:
        """Take our keys from format 1, which put them on other partitions."""
        old_shards = [self._snapshots.decode(snapshot) for snapshot in stored.all_best(FIRST_STATE_FORMAT)]
        if not old_shards:
            return
        all_are_upgraded = all(stored.best(partition, STATE_FORMAT) for partition in range(self.shard_count))
        for partition, held in self._snapshots.held.items():
            held.changed = True
            # The old snapshots must not be deleted until every shard has taken what is now its own.
            if not all_are_upgraded:
                held.stored_keys = stored.keys(partition, STATE_FORMAT)
            if not stored.best(partition, STATE_FORMAT):
                self._take_own_keys(held.state, partition, old_shards)

    def _take_own_keys(self, shard: Shard[S], partition: int, old_shards: Sequence[Shard[S]]) -> None:
        def is_ours(key: str) -> bool:
            return partition_of(key.encode(), self.shard_count) == partition

        shard.state = self.regroup([old.state for old in old_shards], is_ours)
        waiting: list[Routed] = []
        for old in old_shards:
            waiting += map(self._with_upgraded_key, old.merge.waiting)
        shard.merge.waiting = [routed for routed in waiting if is_ours(routed.key)]

    def _forward(self, merge: Merge, routed: Routed) -> list[Outgoing]:
        """Address an item that format 1 routed to its key's owner, unless it is a repeat."""
        if not merge.is_new(routed):
            return []
        routed = self._with_upgraded_key(routed)
        return [(routed.key.encode(), encode_item(self.group, routed, is_forwarded=True), [])]

    def _with_upgraded_key(self, routed: Routed) -> Routed:
        return msgspec.structs.replace(routed, key=self.upgraded_key(routed.key))
