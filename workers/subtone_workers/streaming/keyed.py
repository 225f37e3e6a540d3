"""A role whose state is kept by a key that its input is not partitioned by, such as the outlet.

It sends each item through a repartition topic to the one process that owns its key, and hands the items over in their
order of arrival. The results are then the same with any number of processes, and after any crash.
"""

import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Generic, TypeVar

import msgspec
from aiokafka import TopicPartition

from subtone_schemas.errors import BadRecordError
from subtone_schemas.settings import Settings
from subtone_workers.streaming.dead_letters import FloodGuard, Outgoing
from subtone_workers.streaming.merge import Marks, Merge, Routed
from subtone_workers.streaming.metrics import new_registry
from subtone_workers.streaming.outbox import Outbox
from subtone_workers.streaming.record import Record, by_partition
from subtone_workers.streaming.role import Role
from subtone_workers.streaming.snapshots import Held, Snapshots

_CLOCK_SKEW = 2000
"""Milliseconds by which the clocks of producers and of this process may differ."""

S = TypeVar("S")


class Keyed(msgspec.Struct, Generic[S]):
    merge: Merge
    state: S


class _Message(msgspec.Struct, array_like=True, gc=False):
    """Several groups may share a repartition topic, so each reads only its own."""

    group: str
    routed: Routed | None = None
    marks: Marks | None = None


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Message).decode


class KeyedRole(Role, Generic[S]):
    def __init__(self, settings: Settings, shape: type[S], *, source: str, by_key: str, sink: str) -> None:
        self.group = settings.group or self.group
        self.inputs, self.registry = [source, by_key], new_registry()
        self._source, self._by_key, self._sink = source, by_key, sink
        self._flood_guard = FloodGuard(settings.flood_limit)
        self._snapshots = Snapshots(settings, self.group, Keyed[shape], lambda: Keyed(Merge(), shape()))  # type: ignore[valid-type]
        self._unsent_marks: dict[int, int] = {}
        self.shares = 1
        """The number of partitions that the keys are spread over."""

    @abstractmethod
    async def route(self, records: Sequence[Record]) -> Sequence[Iterable[tuple[str, bytes]] | BadRecordError]:
        """Return each input record's items, with their keys."""

    @abstractmethod
    def apply(self, state: S, items: Sequence[Routed], second: int) -> tuple[Sequence[Outgoing], bool]:
        """Take all the items that arrived before this second. Return the output, and whether the state changed."""

    @property
    def states(self) -> list[S]:
        return [held.state.state for held in self._snapshots.held.values()]

    async def assign(self, partitions: Collection[TopicPartition]) -> None:
        self._snapshots.assign([each for each in partitions if each.topic == self._by_key])
        self._unsent_marks = {}

    def caught_up(self, partitions: Collection[TopicPartition], at: float) -> None:
        self._unsent_marks |= {each.partition: int(1000 * at) for each in partitions if each.topic == self._source}

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        if topic == self._source:
            await self._repartition(records, outbox)
            return
        held = await self._snapshots.load()
        self.shares = await outbox.partition_count(topic)
        for partition, share in by_partition(records).items():
            await self._merge(held[partition], share, outbox)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        if self._unsent_marks and not final:
            times = {partition: at - _CLOCK_SKEW for partition, at in self._unsent_marks.items()}
            self._unsent_marks = {}
            marks = Marks(await outbox.partition_count(self._source), times)
            await outbox.broadcast(self._by_key, _encode(_Message(self.group, marks=marks)))
        return await self._snapshots.save(outbox, at_once=final)

    async def _repartition(self, records: Sequence[Record], outbox: Outbox) -> None:
        now = time.time_ns() // 10**6
        outputs: list[Outgoing] = []
        rejects, latest = [], defaultdict[int, int](int)
        for record, items in zip(records, await self.route(records), strict=True):
            latest[record.partition] = arrival = min(record.timestamp, now)
            if isinstance(items, BadRecordError):
                rejects.append((record, items))
                continue
            for number, (key, item) in enumerate(items):
                routed = Routed(record.partition, (record.offset, number), arrival, key, item)
                outputs.append((key.encode(), _encode(_Message(self.group, routed)), []))
        self._flood_guard.check(self._source, len(records), [error for _, error in rejects])
        await outbox.send(self._by_key, outputs)
        await outbox.set_aside(rejects)
        self._unsent_marks |= latest

    async def _merge(self, held: Held[Keyed[S]], records: Sequence[Record], outbox: Outbox) -> None:
        merge, before = held.state.merge, held.state.merge.second
        for record in records:
            message = _decode(record.value or b"")
            if message.group != self.group:
                continue
            if message.routed:
                merge.add(message.routed)
                held.changed = True
            elif message.marks:
                merge.mark(message.marks)
        held.note_read(records)
        items = merge.release()
        if merge.second > before:
            outputs, changed = self.apply(held.state.state, items, merge.second)
            await outbox.send(self._sink, outputs)
            held.changed |= changed
