"""Writes records for the commands that are no agents."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from kafka import KafkaProducer

from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Outgoing, size_of
from subtone_workers.runtime.kafka.admin import explaining_errors
from subtone_workers.runtime.kafka.clients import blocking_connection
from subtone_workers.runtime.kafka.limits import BATCH_BYTES, MAX_REQUEST_BYTES

_MAX_RECORD_BYTES = 2**23


class _Unconfirmed(NamedTuple):
    delivery: Any
    size: int


class Publisher:
    """Sends records in order, and raises if the broker refuses one."""

    def __init__(self, producer: KafkaProducer) -> None:
        self._producer = producer
        self._unconfirmed: deque[_Unconfirmed] = deque()
        self._unconfirmed_bytes = 0

    def send(self, topic: str, record: Outgoing, partition: int | None = None, timestamp: int | None = None) -> None:
        key, value, headers = record
        size = size_of(record)
        # No request can hold more than is unconfirmed.
        while self._unconfirmed and self._unconfirmed_bytes + size > MAX_REQUEST_BYTES:
            self._confirm_oldest()
        delivery = self._producer.send(topic, value, key, headers, partition, timestamp)
        self._unconfirmed.append(_Unconfirmed(delivery, size))
        self._unconfirmed_bytes += size

    def confirm(self) -> None:
        """Wait until the broker has taken all that was sent."""
        self._producer.flush()
        while self._unconfirmed:
            self._confirm_oldest()

    def _confirm_oldest(self) -> None:
        oldest = self._unconfirmed.popleft()
        oldest.delivery.get()
        self._unconfirmed_bytes -= oldest.size


@contextmanager
def publisher(settings: Settings, *, compress: bool = False, may_create_topics: bool = False) -> Iterator[Publisher]:
    """Open a publisher, and on leaving wait for all its records to be confirmed."""
    options = {
        "linger_ms": 5,
        "batch_size": BATCH_BYTES,
        "compression_type": settings.kafka.compression_type if compress else None,
        "max_request_size": _MAX_RECORD_BYTES,
        "max_block_ms": 10_000,
        "allow_auto_create_topics": may_create_topics,
        # kafka-python cannot negotiate with the embedded broker. Every Kafka from 2.3 to 4.x speaks this version.
        "api_version": (2, 3),
    }
    with explaining_errors(settings), closing(KafkaProducer(**options, **blocking_connection(settings))) as producer:
        sender = Publisher(producer)
        yield sender
        sender.confirm()
