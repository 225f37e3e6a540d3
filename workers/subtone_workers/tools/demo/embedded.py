"""librdkafka's in-process cluster. It speaks Kafka on loopback, but keeps only about 5 MiB of a partition."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def embedded_broker(topics: Iterable[str]) -> Iterator[str]:
    """Yield the broker's address. It lasts as long as the client that owns it."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    for topic in topics:
        # It cannot create topics, but one appears when it is first asked for.
        owner.list_topics(topic, timeout=10)
    broker = next(iter(owner.list_topics(timeout=10).brokers.values()))
    yield f"{broker.host}:{broker.port}"
