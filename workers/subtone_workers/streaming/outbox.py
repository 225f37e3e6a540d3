"""Publishes records and dead letters, and returns only once the broker has confirmed them."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError
from murmurhash2 import murmurhash2
from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.streaming.dead_letters import Outgoing, shorter_and_shorter
from subtone_workers.streaming.faust_overrides import fill_batch
from subtone_workers.streaming.record import Record

MAX_OUTPUT_BYTES = 900_000
"""Under a broker's default limit of 1 MiB, with room for headers."""
_BATCH_BYTES = 2**19
_JAVA_PARTITIONER_SEED = 0x9747B28C


class Outbox:
    """A key goes to the partition that Kafka's Java client would choose, so order per key holds."""

    def __init__(self, connection: dict[str, Any], group: str, dead_letter_topic: str, registry: CollectorRegistry):
        self._group = group
        self._dead_letter_topic = dead_letter_topic
        options = {"acks": "all", "request_timeout_ms": 20_000, **connection}
        self._producer = AIOKafkaProducer(enable_idempotence=True, max_batch_size=_BATCH_BYTES, **options)
        # An idempotent producer cannot go on after the broker refuses a record, as it may a large dead letter.
        self._undertaker = AIOKafkaProducer(compression_type="gzip", max_request_size=2**23, **options)
        self._dead_letters = Counter(
            "subtone_dead_letters", "Records sent to the dead-letter topic", ["topic", "reason"], registry=registry
        )

    async def start(self) -> None:
        await self._producer.start()
        await self._undertaker.start()

    async def stop(self) -> None:
        await self._producer.stop()
        await self._undertaker.stop()

    async def partition_count(self, topic: str) -> int:
        with _explaining_refusals(topic):
            return len(await self._producer.partitions_for(topic))

    async def send(self, topic: str, records: Sequence[Outgoing]) -> None:
        if not records:
            return
        count = await self.partition_count(topic)
        shares: list[list[Outgoing]] = [[] for _ in range(count)]
        for record in records:
            shares[(murmurhash2(record[0] or b"", _JAVA_PARTITIONER_SEED) & 0x7FFFFFFF) % count].append(record)
        await self._send_shares(topic, shares)

    async def broadcast(self, topic: str, value: bytes) -> None:
        await self._send_shares(topic, [[(b"", value, [])]] * await self.partition_count(topic))

    async def _send_shares(self, topic: str, shares: Sequence[Sequence[Outgoing]]) -> None:
        with _explaining_refusals(topic):
            await asyncio.gather(*(self._send_to(topic, *share) for share in enumerate(shares) if share[1]))

    async def _send_to(self, topic: str, partition: int, records: Sequence[Outgoing]) -> None:
        start = 0
        while start < len(records):
            batch = self._producer.create_batch()
            start += fill_batch(batch, records[start:])
            await (await self._producer.send_batch(batch, topic, partition=partition))

    async def set_aside(self, rejects: Sequence[tuple[Record, BadRecordError]]) -> None:
        for record, error in rejects:
            with _explaining_refusals(self._dead_letter_topic):
                await self._send_first_that_fits(shorter_and_shorter(record, error, self._group))
            self._dead_letters.labels(record.topic, error.reason).inc()

    async def _send_first_that_fits(self, letters: Iterable[Outgoing]) -> None:
        for key, value, headers in letters:
            try:
                await self._undertaker.send_and_wait(self._dead_letter_topic, value, key, headers=headers)
            except MessageSizeTooLargeError:
                continue
            return
        raise MessageSizeTooLargeError


@contextmanager
def _explaining_refusals(topic: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        advice = "`subtone doctor` checks topics and ACLs."
        raise SubtoneError(f"cannot write to {topic}: {type(error).__name__}. {advice}") from error
