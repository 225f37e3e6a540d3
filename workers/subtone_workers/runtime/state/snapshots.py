"""Keeps a role's state per input partition in a compacted topic, so that it survives a crash and moves with the work.

A snapshot is written whole, in pieces, before its input is committed; only then is the one before it deleted. Of the
whole ones, the one that has read furthest counts, so a process that lost its partition unawares can do no harm.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Outgoing, Partition, Record
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.state.stored_state import (
    FIRST_STATE_FORMAT,
    STATE_FORMAT,
    Rank,
    Snapshot,
    StoredState,
    shard_count_record,
    snapshot_records,
)

_MIN_INTERVAL_SECONDS = 3
_MAX_BYTES_PER_SECOND = 2**20

S = TypeVar("S")


@dataclass
class Held(Generic[S]):
    """A partition's state. Whoever changes it in a way that a replay would not restore sets `changed`."""

    state: S
    rank: Rank = field(default_factory=Rank)
    stored_keys: list[bytes] = field(default_factory=list)
    """The records to delete once the next snapshot is whole."""
    changed: bool = False

    def note_read(self, records: Sequence[Record]) -> None:
        """Note that the state now reflects these records of its partition."""
        newest = max(record.timestamp for record in records)
        timestamp = max(self.rank.timestamp, newest)
        self.rank = max(self.rank, Rank(timestamp, records[-1].offset, self.rank.number))


class Snapshots(Generic[S]):
    """The states of the partitions that a process owns. `shape` is a state's type, and `empty` makes a new one."""

    def __init__(self, settings: Settings, shape: type[S], empty: Callable[[], S]) -> None:
        self._shape = shape
        self._empty = empty
        self._topic = settings.topics.state
        self._group = ""
        self._next_save_at = 0.0
        self.unloaded: list[int] = []
        self.held: dict[int, Held[S]] = {}

    def assign(self, group: str, partitions: Collection[Partition]) -> None:
        """Take over these partitions of one topic. They are loaded later, so that the rebalance does not wait."""
        self._group = group
        self.unloaded = [partition.partition for partition in partitions]
        self.held = {}

    async def load(self, outbox: Outbox) -> dict[int, Held[S]]:
        """Return each partition's state, which is read from the topic once after each assignment."""
        if self.unloaded:
            self.restore(await self.read(outbox))
        return self.held

    async def read(self, outbox: Outbox) -> StoredState:
        def read_topic() -> StoredState:
            with outbox.reading_back(self._topic) as records:
                return StoredState(self._group, records)

        return await asyncio.to_thread(read_topic)

    def restore(self, stored: StoredState) -> None:
        """Give each partition its own last snapshot, of whichever format."""
        self.held = {partition: self._restored(stored, partition) for partition in self.unloaded}
        self.unloaded = []

    def decode(self, snapshot: Snapshot) -> S:
        return msgspec.msgpack.decode(snapshot.content, type=self._shape)

    @property
    def must_wait(self) -> bool:
        """Whether something has changed, and it is too early to write it."""
        has_changes = any(held.changed for held in self.held.values())
        return has_changes and time.monotonic() <= self._next_save_at

    async def save(self, outbox: Outbox, *, at_once: bool) -> bool:
        """Write what changed, if it is time to, and say whether all is now durable."""
        changed = {partition: held for partition, held in self.held.items() if held.changed}
        if not changed:
            return True
        if self.must_wait and not at_once:
            return False
        written_bytes = 0
        for partition, held in changed.items():
            written_bytes += await self._write(outbox, partition, held)
        interval = max(_MIN_INTERVAL_SECONDS, written_bytes / _MAX_BYTES_PER_SECOND)
        self._next_save_at = time.monotonic() + interval
        return True

    async def save_shard_count(self, outbox: Outbox, shard_count: int) -> None:
        await outbox.send(self._topic, [shard_count_record(self._group, shard_count)])

    def _restored(self, stored: StoredState, partition: int) -> Held[S]:
        keys = stored.keys(partition, FIRST_STATE_FORMAT) + stored.keys(partition, STATE_FORMAT)
        for state_format in (STATE_FORMAT, FIRST_STATE_FORMAT):
            snapshot = stored.best(partition, state_format)
            if snapshot:
                return Held(self.decode(snapshot), snapshot.rank, keys)
        return Held(self._empty(), stored_keys=keys)

    async def _write(self, outbox: Outbox, partition: int, held: Held[S]) -> int:
        """Write a snapshot, delete those before it, and return its size in bytes."""
        held.rank = held.rank._replace(number=held.rank.number + 1)
        snapshot = Snapshot(held.rank, msgspec.msgpack.encode(held.state))
        pieces = await asyncio.to_thread(snapshot_records, self._group, partition, snapshot)
        await outbox.send(self._topic, pieces)
        tombstones: list[Outgoing] = [(key, None, []) for key in held.stored_keys]
        await outbox.send(self._topic, tombstones)
        held.stored_keys = [key for key, _, _ in pieces if key]
        held.changed = False
        return sum(len(value or b"") for _, value, _ in pieces)
