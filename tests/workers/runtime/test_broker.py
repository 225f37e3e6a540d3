"""The contract of `runtime.broker`. Each test runs on the in-memory broker and on Apache Kafka."""

import asyncio
import functools
import random
from contextlib import asynccontextmanager

import pytest
from confluent_kafka import TopicPartition

from benchmarks.rig import wait_for
from subtone_schemas.errors import SubtoneError
from subtone_workers.core.records.record import Partition
from subtone_workers.runtime.broker import NoSuchTopicError, OffsetOutOfRange, Progress, TooLargeError, TopicRecreated
from subtone_workers.runtime.kafka import producer as kafka_producer
from tests.support.members import Member, kafka_broker
from tests.support.memory_client import Connection


class Cluster:
    """A broker with a topic and a group for one test. Subclasses do what only an administrator can."""

    def member(self, **options):
        return Member(self.connect(), self.group, self.topic, **options)

    def partition(self, number=0):
        return Partition(self.topic, number)

    @asynccontextmanager
    async def producer(self):
        producer = self.connect().producer()
        await producer.start()
        try:
            yield producer
        finally:
            await producer.stop()

    async def send(self, numbers, partition=0):
        async with self.producer() as producer:
            await producer.send(self.topic, partition, [(None, b"%d" % number, []) for number in numbers])

    def read(self):
        return list(self.connect().read_topic(self.topic))


class InMemory(Cluster):
    def __init__(self, memory):
        self.group = memory.group
        self.topic = "input"
        self.run = memory.run
        self._server = memory.broker

    def connect(self):
        return Connection(self._server)

    def create(self, partitions=1, max_message_bytes=10**6):
        self._server.create(self.topic, partitions, max_message_bytes)

    def recreate(self):
        self.create()

    def delete_before(self, offset):
        self._server.delete_before(self.partition(), offset)


class OnKafka(Cluster):
    def __init__(self, rig):
        self.group = rig.group
        self.topic = f"{rig.group}.input"
        self.run = asyncio.run
        self._rig = rig

    def connect(self):
        return kafka_broker(self._rig, self.topic)

    def create(self, partitions=1, max_message_bytes=10**6):
        self._rig.create(self.topic, partitions=partitions, config={"max.message.bytes": str(max_message_bytes)})

    def recreate(self):
        admin = self._rig.admin
        admin.delete_topics([self.topic])[self.topic].result()
        wait_for(lambda: self.topic not in admin.list_topics().topics)
        self.create()

    def delete_before(self, offset):
        for deletion in self._rig.admin.delete_records([TopicPartition(self.topic, 0, offset)]).values():
            deletion.result()


@pytest.fixture(params=["memory", "kafka"])
def cluster(request):
    if request.param == "memory":
        return InMemory(request.getfixturevalue("memory"))
    return OnKafka(request.getfixturevalue("bare_rig"))


def on_its_loop(test):
    @functools.wraps(test)
    def run(cluster, **fixtures):
        cluster.run(test(cluster, **fixtures))

    return run


def numbers_in(records):
    return [int(record.value) for record in records]


@on_its_loop
async def test_what_is_sent_is_read_back_whole_and_in_order(cluster):
    cluster.create(partitions=3)
    several_batches = [(b"%d" % number, bytes(100_000), [("name", b"value")]) for number in range(20)]
    async with cluster.producer() as producer:
        assert await producer.partition_count(cluster.topic) == 3
        await producer.send(cluster.topic, 2, several_batches)
        await producer.send_compressed(cluster.topic, 2, [(b"tombstone", None, [])])

    records = await asyncio.to_thread(cluster.read)
    assert [(record.partition, record.offset) for record in records] == [(2, offset) for offset in range(21)]
    contents = [(record.key, record.value, list(record.headers)) for record in records]
    assert contents == [*several_batches, (b"tombstone", None, [])]


@on_its_loop
async def test_a_missing_topic_is_neither_written_nor_read(cluster, monkeypatch):
    monkeypatch.setitem(kafka_producer._OPTIONS, "request_timeout_ms", 2000)
    async with cluster.producer() as producer:
        with pytest.raises(NoSuchTopicError):
            await producer.partition_count(cluster.topic)
    with pytest.raises(SubtoneError, match="there is no topic"):
        await asyncio.to_thread(cluster.read)


@on_its_loop
async def test_what_is_too_large_is_refused_and_what_fits_compressed_still_follows(cluster):
    cluster.create(max_message_bytes=5000)
    noise = (None, random.Random(0).randbytes(6000), [])
    zeros = (None, bytes(6000), [])
    async with cluster.producer() as producer:
        with pytest.raises(TooLargeError, match="MessageSizeTooLargeError"):
            await producer.send(cluster.topic, 0, [zeros])
        with pytest.raises(TooLargeError):
            await producer.send_compressed(cluster.topic, 0, [zeros, noise])
        await producer.send_compressed(cluster.topic, 0, [zeros])
    assert [record.value for record in await asyncio.to_thread(cluster.read)] == [bytes(6000)]


@on_its_loop
async def test_only_what_is_committed_is_not_read_again(cluster):
    cluster.create()
    await cluster.send(range(100))
    async with cluster.member(max_records=30) as first:
        assert numbers_in(await first.read(100)) == list(range(100))
        assert max(len(fetch.records[cluster.partition()]) for fetch in first.fetches) == 30
        assert first.positions == {cluster.partition(): 100}
        assert await first.consumer.progress() == {cluster.partition(): Progress(committed=0, end=100)}
        await first.consumer.commit({cluster.partition(): 40})
        assert await first.consumer.progress() == {cluster.partition(): Progress(committed=40, end=100)}
    async with cluster.member() as second:
        assert numbers_in(await second.read(60)) == list(range(40, 100))


@on_its_loop
async def test_an_error_in_processing_comes_back_and_a_seek_reads_again(cluster):
    async def fail(_):
        raise ValueError("in processing")

    cluster.create()
    await cluster.send(range(10))
    async with cluster.member() as member:
        await member.read(10)
        with pytest.raises(ValueError, match="in processing"):
            await member.consumer.dispatch(member.fetches[-1], fail)
        await member.consumer.seek(member.fetches[-1], {cluster.partition(): 7})
        assert numbers_in(await member.read(3)) == [7, 8, 9]


@on_its_loop
async def test_a_skipped_topic_gives_nothing_and_then_goes_on_where_it_was(cluster):
    cluster.create()
    await cluster.send(range(100))
    async with cluster.member(max_records=30) as member:
        await member.read(30)
        for may_wait in (False, True):
            fetch = await member.consumer.fetch(skipping={cluster.topic}, may_wait=may_wait)
            assert not fetch.records
            assert fetch.positions == {cluster.partition(): 30}
        processed = asyncio.Queue()
        assert await member.consumer.dispatch(fetch, processed.put)
        assert processed.get_nowait() is fetch
        assert numbers_in(await member.read(70)) == list(range(30, 100))


@on_its_loop
async def test_a_rebalance_takes_a_last_commit_outdates_fetches_and_splits_the_partitions(cluster):
    cluster.create(partitions=2)
    await cluster.send(range(10), partition=0)
    await cluster.send(range(10, 20), partition=1)
    async with cluster.member() as first:
        first.commits_on_revoke = True
        await first.read(20)
        old_fetch = first.fetches[-1]
        async with cluster.member() as second:
            await second.read_until(lambda: second.partitions and first.partitions)
            assert sorted([*first.partitions, *second.partitions]) == [cluster.partition(0), cluster.partition(1)]
            assert not old_fetch.is_current()
            await first.consumer.seek(old_fetch, dict.fromkeys(first.partitions, 0))
            await cluster.send([20], partition=0)
            await cluster.send([21], partition=1)
            assert sorted(numbers_in(await first.read(1) + await second.read(1))) == [20, 21]


@pytest.mark.parametrize("committed", [10, 5000], ids=["removed by retention", "past the end"])
@on_its_loop
async def test_an_offset_that_does_not_exist_is_reported_and_reading_starts_over(cluster, committed):
    cluster.create()
    async with cluster.member() as first:
        await first.read_until(lambda: first.positions)
        await first.consumer.commit({cluster.partition(): committed})
    await cluster.send(range(100))
    cluster.delete_before(40)
    async with cluster.member() as second:
        assert numbers_in(await second.read(60)) == list(range(40, 100))
        assert second.resets == [OffsetOutOfRange(cluster.partition(), wanted=committed, first=40)]


@on_its_loop
async def test_a_recreated_topic_is_read_from_its_start_under_another_id(cluster):
    cluster.create()
    await cluster.send(range(3))
    async with cluster.member() as member:
        old_records = await member.read(3)
        await asyncio.to_thread(cluster.recreate)
        await cluster.send(range(10, 20))
        # The batch loop asks for the progress every two seconds, and topic ids are learned with it.
        await member.consumer.progress()
        new_records = await member.read(10)
        assert numbers_in(new_records) == list(range(10, 20))
        assert TopicRecreated(cluster.partition()) in member.resets
        assert new_records[0].topic_id != old_records[0].topic_id
