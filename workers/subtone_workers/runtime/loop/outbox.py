"""Publishes records and dead letters, and returns only once the broker has confirmed them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, UnknownTopicOrPartitionError
from murmurhash2 import murmurhash2
from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.records.dead_letters import shorter_and_shorter
from subtone_workers.core.records.record import Outgoing, Rejects
from subtone_workers.runtime.kafka.aiokafka_overrides import compressed_size, fill_batch
from subtone_workers.runtime.kafka.limits import BATCH_BYTES, MAX_REQUEST_BYTES

_JAVA_PARTITIONER_SEED = 0x9747B28C


def partition_of(key: bytes | None, partitions: int) -> int:
    """A key goes to the partition that Kafka's Java client would choose, so order per key holds."""
    return (murmurhash2(key or b"", _JAVA_PARTITIONER_SEED) & 0x7FFFFFFF) % partitions


class Outbox:
    def __init__(self, connection: dict[str, Any], group: str, dead_letter_topic: str, registry: CollectorRegistry):
        self._group = group
        self._dead_letter_topic = dead_letter_topic
        options = {"acks": "all", "request_timeout_ms": 20_000, "max_batch_size": BATCH_BYTES, **connection}
        self._producer = AIOKafkaProducer(enable_idempotence=True, **options)
        # An idempotent producer cannot go on after the broker refuses a record, as it may a large dead letter.
        self._letter_producer = AIOKafkaProducer(compression_type="gzip", **options)
        self._dead_letters = Counter(
            "subtone_dead_letters", "Records sent to the dead-letter topic", ["topic", "reason"], registry=registry
        )

    async def start(self) -> None:
        await self._producer.start()
        await self._letter_producer.start()

    async def stop(self) -> None:
        await self._producer.stop()
        await self._letter_producer.stop()

    async def partition_count(self, topic: str) -> int:
        with _explaining_refusals(topic):
            return len(await self._producer.partitions_for(topic))

    async def send(self, topic: str, records: Sequence[Outgoing], partitions: int | None = None) -> None:
        """Spread the records by key over the topic's partitions, or over its first so many."""
        if not records:
            return
        count = partitions or await self.partition_count(topic)
        shares: list[list[Outgoing]] = [[] for _ in range(count)]
        for record in records:
            # This is `partition_of`, without the cost of a call for each event.
            shares[(murmurhash2(record[0] or b"", _JAVA_PARTITIONER_SEED) & 0x7FFFFFFF) % count].append(record)
        await self._send_shares(topic, shares)

    async def broadcast(self, topic: str, value: bytes, partitions: int) -> None:
        await self._send_shares(topic, [[(b"", value, [])]] * partitions)

    async def _send_shares(self, topic: str, shares: Sequence[Sequence[Outgoing]]) -> None:
        with _explaining_refusals(topic):
            await asyncio.gather(*(self._send_to(topic, *share) for share in enumerate(shares) if share[1]))

    async def _send_to(self, topic: str, partition: int, records: Sequence[Outgoing]) -> None:
        start = 0
        while start < len(records):
            batch = self._producer.create_batch()
            start += fill_batch(batch, records[start:])
            await (await self._producer.send_batch(batch, topic, partition=partition))

    async def set_aside(self, rejects: Rejects) -> None:
        if not rejects:
            return
        partitions = await self.partition_count(self._dead_letter_topic)
        shares: dict[int, Rejects] = defaultdict(list)
        for record, error in rejects:
            shares[partition_of(record.key, partitions)].append((record, error))
        with _explaining_refusals(self._dead_letter_topic):
            for partition, share in shares.items():
                await self._send_letters(partition, share)
        for record, error in rejects:
            self._dead_letters.labels(record.topic, error.reason).inc()

    async def _send_letters(self, partition: int, rejects: Rejects) -> None:
        """Send letters whole, as many at a time as the broker takes, and shorten one that it will not take alone."""
        if len(rejects) == 1:
            for letter in shorter_and_shorter(*rejects[0], self._group):
                if await self._try_letters(partition, [letter]):
                    return
            raise MessageSizeTooLargeError
        whole = [next(shorter_and_shorter(*reject, self._group)) for reject in rejects]
        if not await self._try_letters(partition, whole):
            middle = len(rejects) // 2
            await self._send_letters(partition, rejects[:middle])
            await self._send_letters(partition, rejects[middle:])

    async def _try_letters(self, partition: int, letters: Sequence[Outgoing]) -> bool:
        batch = self._letter_producer.create_batch()
        if fill_batch(batch, letters) < len(letters) or compressed_size(batch) > MAX_REQUEST_BYTES:
            return False
        try:
            await (await self._letter_producer.send_batch(batch, self._dead_letter_topic, partition=partition))
        except MessageSizeTooLargeError:
            return False
        except KafkaError as error:
            # A producer that is not idempotent gives up on a broker that stays away.
            if not error.retriable or isinstance(error, UnknownTopicOrPartitionError):
                raise
            return await self._try_letters(partition, letters)
        return True


@contextmanager
def _explaining_refusals(topic: str) -> Iterator[None]:
    try:
        yield
    except UnknownTopicOrPartitionError:
        raise SubtoneError(
            f"cannot write to {topic}: there is no such topic; `subtone topics --create` makes it"
        ) from None
    except KafkaError as error:
        advice = "`subtone doctor` checks topics and ACLs."
        raise SubtoneError(f"cannot write to {topic}: {type(error).__name__}. {advice}") from error
