"""Writes and reads records for the commands that are no agents."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.cluster.admin import explaining_errors
from subtone_workers.cluster.clients import blocking_connection
from subtone_workers.streaming.dead_letters import Outgoing

_UNCONFIRMED_RECORDS = 2000


def _connection(settings: Settings) -> dict[str, Any]:
    # kafka-python cannot negotiate with the embedded broker. Every Kafka from 2.3 to 4.x speaks this version.
    return blocking_connection(settings) | {"api_version": (2, 3)}


class Publisher:
    """Sends records in order, and raises if the broker refuses one."""

    def __init__(self, producer: KafkaProducer) -> None:
        self._producer = producer
        self._unconfirmed: deque[Any] = deque()

    def send(self, topic: str, record: Outgoing, partition: int | None = None, timestamp: int | None = None) -> None:
        key, value, headers = record
        self._unconfirmed.append(self._producer.send(topic, value, key, headers, partition, timestamp))
        if len(self._unconfirmed) > _UNCONFIRMED_RECORDS:
            self._unconfirmed.popleft().get()

    def confirm(self) -> None:
        self._producer.flush()
        while self._unconfirmed:
            self._unconfirmed.popleft().get()


@contextmanager
def publisher(settings: Settings, *, compress: bool = False) -> Iterator[Publisher]:
    options = {
        "linger_ms": 5,
        "batch_size": 2**18,
        "compression_type": "gzip" if compress else None,
        "max_request_size": 2**23,
        "max_block_ms": 10_000,
    }
    with explaining_errors(settings), closing(KafkaProducer(**options, **_connection(settings))) as producer:
        sender = Publisher(producer)
        yield sender
        sender.confirm()


@contextmanager
def reader(
    settings: Settings,
    topics: Sequence[str],
    group: str | None = None,
    *,
    from_end: bool = False,
) -> Iterator[KafkaConsumer]:
    """Open every partition at its end, at the group's committed offset, or else at its start. Nothing is committed."""
    options = {"group_id": group, "enable_auto_commit": False, "auto_offset_reset": "earliest"}
    options |= {"isolation_level": "read_committed", "allow_auto_create_topics": False}
    with explaining_errors(settings), closing(KafkaConsumer(**options, **_connection(settings))) as consumer:
        partitions = []
        for topic in topics:
            if not (numbers := consumer.partitions_for_topic(topic)):
                raise SubtoneError(f"there is no topic {topic}; `subtone topics --create` makes it")
            partitions += [TopicPartition(topic, number) for number in numbers]
        consumer.assign(partitions)
        if from_end:
            for partition, end in consumer.end_offsets(partitions).items():
                consumer.seek(partition, end)
        yield consumer


def until_now(consumer: KafkaConsumer) -> Iterator[Any]:
    """Yield the records that were there at the start, and end."""
    ends = consumer.end_offsets(list(consumer.assignment()))
    while any(consumer.position(partition) < end for partition, end in ends.items()):
        for partition, records in consumer.poll(timeout_ms=500).items():
            yield from (record for record in records if record.offset < ends[partition])


def record_at(settings: Settings, topic: str, partition: int, offset: int) -> Any | None:
    """Return the record at this position, if Kafka still has it."""
    with reader(settings, [topic]) as consumer:
        place = TopicPartition(topic, partition)
        consumer.assign([place])
        consumer.seek(place, offset)
        record = next(until_now(consumer), None)
        return record if record and record.offset == offset else None
