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
from subtone_workers.core.records.record import Partition, Record
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.state.stored_state import (
    STATE_FORMAT,
    Rank,
    Snapshot,
    StoredState,
    shares_record,
    snapshot_records,
)

_SHORTEST_PAUSE = 3
_BYTES_A_SECOND = 2**20

S = TypeVar("S")


@dataclass
class Held(Generic[S]):
    """A partition's state. Whoever changes it in a way that a replay would not restore sets `changed`."""

    state: S
    rank: Rank = field(default_factory=Rank)
    stored_keys: list[bytes] = field(default_factory=list)
    changed: bool = False

    def note_read(self, records: Sequence[Record]) -> None:
        newest = max(self.rank.timestamp, *(record.timestamp for record in records))
        self.rank = max(self.rank, Rank(newest, records[-1].offset, self.rank.number))


class Snapshots(Generic[S]):
    def __init__(self, settings: Settings, shape: type[S], empty: Callable[[], S]) -> None:
        self._shape = shape
        self._empty = empty
        self._topic = settings.topics.state
        self._group = ""
        self._due_at = 0.0
        self.unloaded: list[int] = []
        self.held: dict[int, Held[S]] = {}

    def assign(self, group: str, partitions: Collection[Partition]) -> None:
        """Take over these partitions of one topic. They are loaded later, so that the rebalance does not wait."""
        self._group = group
        self.unloaded = [each.partition for each in partitions]
        self.held = {}

    async def load(self, outbox: Outbox) -> dict[int, Held[S]]:
        if self.unloaded:
            self.restore(await self.read(outbox))
        return self.held

    async def read(self, outbox: Outbox) -> StoredState:
        return await asyncio.to_thread(self._read, outbox)

    def restore(self, stored: StoredState) -> None:
        """Give each partition its own last snapshot, of whichever format."""
        held = {}
        for partition in self.unloaded:
            keys = [*stored.keys(partition, 1), *stored.keys(partition, STATE_FORMAT)]
            snapshot = stored.best(partition, STATE_FORMAT) or stored.best(partition, 1)
            if snapshot:
                held[partition] = Held(self.decode(snapshot), snapshot.rank, keys)
            else:
                held[partition] = Held(self._empty(), stored_keys=keys)
        self.held = held
        self.unloaded = []

    def decode(self, snapshot: Snapshot) -> S:
        return msgspec.msgpack.decode(snapshot.content, type=self._shape)

    async def save(self, outbox: Outbox, *, at_once: bool) -> bool:
        """Write what changed, if it is time to, and say whether all is now durable."""
        changed = {partition: held for partition, held in self.held.items() if held.changed}
        if changed and (at_once or time.monotonic() > self._due_at):
            written = sum([await self._write(outbox, partition, held) for partition, held in changed.items()])
            self._due_at = time.monotonic() + max(_SHORTEST_PAUSE, written / _BYTES_A_SECOND)
            return True
        return not changed

    async def save_shares(self, outbox: Outbox, shares: int) -> None:
        await outbox.send(self._topic, [shares_record(self._group, shares)])

    async def _write(self, outbox: Outbox, partition: int, held: Held[S]) -> int:
        held.rank = held.rank._replace(number=held.rank.number + 1)
        snapshot = Snapshot(held.rank, msgspec.msgpack.encode(held.state))
        pieces = await asyncio.to_thread(snapshot_records, self._group, partition, snapshot)
        await outbox.send(self._topic, pieces)
        await outbox.send(self._topic, [(key, None, []) for key in held.stored_keys])
        held.stored_keys = [key for key, _, _ in pieces if key]
        held.changed = False
        return sum(len(value or b"") for _, value, _ in pieces)

    def _read(self, outbox: Outbox) -> StoredState:
        with outbox.reading_back(self._topic) as records:
            return StoredState(self._group, records)
