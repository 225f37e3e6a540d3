"""Keeps a role's state per input partition in a compacted topic, so that it survives a crash and moves with the work.

A snapshot is written whole, in pieces, before its input is committed; only then is the one before it deleted. Of the
whole ones, the one that has read furthest counts, so a process that lost its partition unawares can do no harm.
"""

import asyncio
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec
from aiokafka import TopicPartition

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.cluster.records import reader, until_now
from subtone_workers.streaming.outbox import Outbox
from subtone_workers.streaming.record import Record

STATE_FORMAT = 1
_PIECE_BYTES = 2**19
_SHORTEST_PAUSE = 3
_BYTES_A_SECOND = 2**20

S = TypeVar("S")


class _Piece(msgspec.Struct):
    format: int
    rank: tuple[int, int, int] = (0, 0, 0)
    pieces: int = 0
    content: bytes = b""


@dataclass
class Held(Generic[S]):
    """A partition's state. Whoever changes it in a way that a replay would not restore sets `changed`."""

    state: S
    rank: tuple[int, int, int] = (0, 0, 0)
    """The latest timestamp and offset read, and the number of snapshots written."""
    stored_keys: list[bytes] = field(default_factory=list)
    changed: bool = False

    def note_read(self, records: Sequence[Record]) -> None:
        newest = max(self.rank[0], *(record.timestamp for record in records))
        self.rank = max(self.rank, (newest, records[-1].offset, self.rank[2]))


class Snapshots(Generic[S]):
    def __init__(self, settings: Settings, group: str, shape: type[S], empty: Callable[[], S]) -> None:
        self._settings, self._group, self._shape, self._empty = settings, group, shape, empty
        self._topic = settings.topics.state
        self._unloaded: Collection[TopicPartition] = ()
        self._due_at = 0.0
        self.held: dict[int, Held[S]] = {}

    def assign(self, partitions: Collection[TopicPartition]) -> None:
        """Take over these partitions of one topic. They are loaded later, so that the rebalance does not wait."""
        self._unloaded, self.held = partitions, {}

    async def load(self) -> dict[int, Held[S]]:
        if self._unloaded:
            self.held = await asyncio.to_thread(self._read, {each.partition for each in self._unloaded})
            self._unloaded = ()
        return self.held

    async def save(self, outbox: Outbox, *, at_once: bool) -> bool:
        """Write what changed, if it is time to, and say whether all is now durable."""
        changed = {partition: held for partition, held in self.held.items() if held.changed}
        if changed and (at_once or time.monotonic() > self._due_at):
            written = sum([await self._write(outbox, partition, held) for partition, held in changed.items()])
            self._due_at = time.monotonic() + max(_SHORTEST_PAUSE, written / _BYTES_A_SECOND)
            return True
        return not changed

    async def _write(self, outbox: Outbox, partition: int, held: Held[S]) -> int:
        content = await asyncio.to_thread(zlib.compress, msgspec.msgpack.encode(held.state), 1)
        parts = [content[start : start + _PIECE_BYTES] for start in range(0, len(content), _PIECE_BYTES)]
        held.rank = (*held.rank[:2], held.rank[2] + 1)
        name = f"{self._group}/{partition}/{uuid.uuid4().hex}"
        keys = [f"{name}/{number:06}".encode() for number in range(len(parts))]
        pieces = (msgspec.msgpack.encode(_Piece(STATE_FORMAT, held.rank, len(parts), part)) for part in parts)
        await outbox.send(self._topic, [(key, piece, []) for key, piece in zip(keys, pieces, strict=True)])
        await outbox.send(self._topic, [(key, None, []) for key in held.stored_keys])
        held.stored_keys, held.changed = keys, False
        return len(content)

    def _read(self, partitions: set[int]) -> dict[int, Held[S]]:
        stored: dict[bytes, dict[bytes, bytes]] = {f"{self._group}/{each}".encode(): {} for each in partitions}
        with reader(self._settings, [self._topic]) as consumer:
            for record in until_now(consumer):
                if (values := stored.get((record.key or b"").rsplit(b"/", 2)[0])) is not None:
                    values.pop(record.key, None)
                    if record.value:
                        values[record.key] = record.value
        return {each: self._restore(stored[f"{self._group}/{each}".encode()]) for each in partitions}

    def _restore(self, values: dict[bytes, bytes]) -> Held[S]:
        snapshots = defaultdict(list)
        for key, value in sorted(values.items()):
            piece = msgspec.msgpack.decode(value, type=_Piece)
            if piece.format != STATE_FORMAT:
                raise SubtoneError(f"{self._topic} has format {piece.format}, and this Subtone reads {STATE_FORMAT}")
            snapshots[key.rpartition(b"/")[0]].append(piece)
        if not (whole := [pieces for pieces in snapshots.values() if len(pieces) == pieces[0].pieces]):
            return Held(self._empty(), stored_keys=list(values))
        best = max(whole, key=lambda pieces: pieces[0].rank)
        content = zlib.decompress(b"".join(piece.content for piece in best))
        return Held(msgspec.msgpack.decode(content, type=self._shape), best[0].rank, list(values))
