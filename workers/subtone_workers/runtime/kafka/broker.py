"""Kafka, as the batch loop's broker."""

from collections.abc import Generator
from functools import partial

from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.broker import Consumer, GroupListener, Producer, Subscription
from subtone_workers.runtime.kafka.clients import async_connection
from subtone_workers.runtime.kafka.consumer import FaustConsumer
from subtone_workers.runtime.kafka.group_claims import Claims
from subtone_workers.runtime.kafka.missing_offsets import check_offsets
from subtone_workers.runtime.kafka.producer import ConfirmingProducer
from subtone_workers.runtime.kafka.reading import reader


class KafkaBroker:
    def __init__(self, settings: Settings, claims: Claims) -> None:
        self._settings = settings
        self._claims = claims
        self._connection = async_connection(settings)

    def consumer(self, subscription: Subscription, listener: GroupListener) -> Consumer:
        are_required = self._settings.kafka.require_offsets
        before_joining = partial(check_offsets, self._connection, subscription, are_required=are_required)
        return FaustConsumer(self._connection, subscription, self._claims, listener, before_joining)

    def producer(self) -> Producer:
        return ConfirmingProducer(self._connection, self._settings.kafka.compression_type)

    def read_topic(self, topic: str) -> Generator[Record, None, None]:
        with reader(self._settings, topic) as records:
            yield from records.until_now()
