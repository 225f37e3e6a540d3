"""Reads topics from start to end, for the commands that are no agents and for a role's state."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Partition, Record
from subtone_workers.runtime.kafka.aiokafka_overrides import ExtendedConsumer
from subtone_workers.runtime.kafka.clients import async_connection, explained_error
from subtone_workers.runtime.kafka.limits import KEEP_ALIVE_OPTIONS
from subtone_workers.runtime.kafka.topic_ids import TopicIds

T = TypeVar("T")
_FETCH_WAIT_MS = 100
_OPTIONS = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": _FETCH_WAIT_MS,
    **KEEP_ALIVE_OPTIONS,
}


class Reader:
    """A blocking consumer of every partition of one topic. It starts at its group's offsets, or else at the start."""

    def __init__(self, runner: asyncio.Runner, settings: Settings, topic: str, group: str | None) -> None:
        self._runner = runner
        self._topic = topic
        self._consumer = self._run(self._connect(settings, group))
        self._topic_ids = TopicIds()
        self.partitions: list[Partition] = []

    def open(self) -> None:
        self._run(self._assign_all())

    def close(self) -> None:
        self._run(self._consumer.stop())

    def ends(self) -> dict[Partition, int]:
        return dict(self._run(self._consumer.end_offsets(self.partitions)))

    def first_offsets_since(self, timestamp: int) -> dict[Partition, int]:
        """Return each partition's first offset at or after this time, or else its end."""
        timestamps = dict.fromkeys(self.partitions, max(0, timestamp))
        first_records = self._run(self._consumer.offsets_for_times(timestamps))
        offsets = self.ends()
        for partition, first_record in first_records.items():
            if first_record:
                offsets[partition] = first_record.offset
        return offsets

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self._run(self._seek(offsets))

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        commits = {TopicPartition(*partition): offset for partition, offset in offsets.items()}
        self._run(self._consumer.commit(commits))

    def poll(self, wait_ms: int = 500) -> list[Record]:
        fetched = self._run(self._consumer.fetch_records(self._topic_ids.current, wait_ms))
        return list(chain.from_iterable(fetched.values()))

    def follow(self) -> Iterator[Record]:
        while True:
            yield from self.poll()

    def until_now(self) -> Iterator[Record]:
        """Yield the records that were there at the start, and end."""
        for batch in self.batches_until_now():
            yield from batch

    def batches_until_now(self) -> Iterator[list[Record]]:
        ends = self.ends()
        end_of = {partition.partition: end for partition, end in ends.items()}
        while self._run(self._is_before(ends)):
            records = self.poll(_FETCH_WAIT_MS)
            yield [record for record in records if record.offset < end_of[record.partition]]

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return self._runner.run(work)

    async def _connect(self, settings: Settings, group: str | None) -> ExtendedConsumer:
        return ExtendedConsumer(group_id=group, **_OPTIONS, **async_connection(settings))

    async def _assign_all(self) -> None:
        await self._consumer.start()
        client = self._consumer.client
        await client.set_topics([self._topic])
        if self._topic in client.cluster.unauthorized_topics:
            raise SubtoneError(f"this login may not read {self._topic}; `subtone doctor` checks ACLs")
        numbers = self._consumer.partitions_for_topic(self._topic)
        if not numbers:
            raise SubtoneError(f"there is no topic {self._topic}; `subtone topics --create` makes it")
        self.partitions = [TopicPartition(self._topic, number) for number in sorted(numbers)]
        self._consumer.assign(self.partitions)
        await self._topic_ids.ask(client, [self._topic])
        self._topic_ids.update()

    async def _seek(self, offsets: Mapping[Partition, int]) -> None:
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    async def _is_before(self, ends: Mapping[Partition, int]) -> bool:
        for partition, end in ends.items():
            if await self._consumer.position(partition) < end:
                return True
        return False


@contextmanager
def reader(settings: Settings, topic: str, group: str | None = None, *, from_end: bool = False) -> Iterator[Reader]:
    """Open a topic for reading, and explain any error of Kafka's to the user."""
    with asyncio.Runner() as runner:
        opened = Reader(runner, settings, topic, group)
        try:
            opened.open()
            if from_end:
                opened.seek(opened.ends())
            yield opened
        except KafkaError as error:
            raise explained_error(settings, error) from None
        finally:
            opened.close()


def record_at(settings: Settings, partition: Partition, offset: int) -> Record | None:
    """Return the record at this position, if Kafka still has it."""
    with reader(settings, partition.topic, from_end=True) as records:
        if partition not in records.partitions:
            return None
        records.seek({partition: offset})
        record = next(records.until_now(), None)
        if record and record.partition == partition.partition and record.offset == offset:
            return record
        return None
