"""The batch loop's producer. Faust's own only logs a rejected record, so this one is built on aiokafka."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, UnknownTopicOrPartitionError

from subtone_workers.core.records.record import Outgoing
from subtone_workers.runtime.broker import BrokerError, NoSuchTopicError, TooLargeError, UnavailableError
from subtone_workers.runtime.kafka.aiokafka_overrides import compressed_size, fill_batch
from subtone_workers.runtime.kafka.limits import BATCH_BYTES, KEEP_ALIVE_OPTIONS, MAX_REQUEST_BYTES

# Event Hubs may take 20 s over a request, whatever its timeout.
_OPTIONS = {"acks": "all", "request_timeout_ms": 30_000, "max_batch_size": BATCH_BYTES, **KEEP_ALIVE_OPTIONS}


class ConfirmingProducer:
    """Implements `runtime.broker.Producer`."""

    def __init__(self, connection: dict[str, Any], compression: str | None) -> None:
        self._idempotent = AIOKafkaProducer(enable_idempotence=True, **_OPTIONS, **connection)
        # An idempotent producer cannot go on after the broker refuses a record, as it may a large dead letter.
        self._compressing = AIOKafkaProducer(compression_type=compression, **_OPTIONS, **connection)

    async def start(self) -> None:
        await self._idempotent.start()
        await self._compressing.start()

    async def stop(self) -> None:
        await self._idempotent.stop()
        await self._compressing.stop()

    async def partition_count(self, topic: str) -> int:
        with _translating_errors():
            return len(await self._idempotent.partitions_for(topic))

    async def send(self, topic: str, partition: int, records: Sequence[Outgoing]) -> None:
        sent = 0
        with _translating_errors():
            while sent < len(records):
                batch = self._idempotent.create_batch()
                sent += fill_batch(batch, records[sent:])
                confirmation = await self._idempotent.send_batch(batch, topic, partition=partition)
                await confirmation

    async def send_compressed(self, topic: str, partition: int, records: Sequence[Outgoing]) -> None:
        with _translating_errors():
            batch = self._compressing.create_batch()
            added = fill_batch(batch, records)
            if added < len(records) or compressed_size(batch) > MAX_REQUEST_BYTES:
                raise MessageSizeTooLargeError
            confirmation = await self._compressing.send_batch(batch, topic, partition=partition)
            await confirmation


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        name = type(error).__name__
        if isinstance(error, UnknownTopicOrPartitionError):
            raise NoSuchTopicError(name) from error
        if isinstance(error, MessageSizeTooLargeError):
            raise TooLargeError(name) from error
        if error.retriable:
            raise UnavailableError(name) from error
        raise BrokerError(name) from error
