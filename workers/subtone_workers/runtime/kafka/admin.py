"""Asks about topics, and creates them."""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError as AIOKafkaError
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import KafkaError, TopicAuthorizationFailedError, for_code

from subtone_schemas.settings import Settings, Topics
from subtone_workers.runtime.kafka.clients import async_connection, blocking_connection, explained_error

STATE_CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(2**24), "min.cleanable.dirty.ratio": "0.1"}
"""Old snapshots must never expire, and must be cleaned soon, since a process reads all that is left."""
_BROKERS_DEFAULT = -1


@contextmanager
def explaining_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise explained_error(settings, error) from None


@contextmanager
def admin_client(settings: Settings) -> Iterator[KafkaAdminClient]:
    with explaining_errors(settings), closing(KafkaAdminClient(**blocking_connection(settings))) as admin:
        yield admin


def partition_counts(admin: KafkaAdminClient, topics: Iterable[str]) -> dict[str, int | None]:
    """Return each topic's partitions: zero if it is missing, and None if we may not ask."""
    counts: dict[str, int | None] = {}
    for topic in admin.describe_topics(list(topics)):
        if for_code(topic["error_code"]) is TopicAuthorizationFailedError:
            counts[topic["name"]] = None
        else:
            counts[topic["name"]] = len(topic["partitions"])
    return counts


def readable_topics(settings: Settings, topics: Collection[str]) -> set[str]:
    """Return those that exist, and that this login may ask about."""

    # kafka-python's admin client cannot talk to the embedded broker, and aiokafka can.
    async def ask() -> set[str]:
        async with AIOKafkaConsumer(**async_connection(settings)) as consumer:
            return set(await consumer.topics())

    if not topics:
        return set()
    try:
        return asyncio.run(ask()).intersection(topics)
    except AIOKafkaError as error:
        raise explained_error(settings, error) from None


def cleanup_policy(admin: KafkaAdminClient, topic: str) -> str | None:
    """Return a topic's `cleanup.policy`, or None if we may not ask."""
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, ["cleanup.policy"])
    with suppress(TopicAuthorizationFailedError, KeyError):
        configs = admin.describe_configs([resource], config_filter="all")
        return str(configs["topic"][topic]["cleanup.policy"]["value"])
    return None


def create_missing(
    admin: KafkaAdminClient, topics: Topics, names: Iterable[str], partitions: int, replication: int | None
) -> None:
    """Create the topics that do not exist. With no `replication`, the broker's default holds."""
    options = {"num_partitions": partitions, "replication_factor": replication or _BROKERS_DEFAULT}
    new_topics = {}
    for name, count in partition_counts(admin, names).items():
        if not count:
            configs = STATE_CONFIG if name == topics.state else {}
            new_topics[name] = options | {"configs": configs}
    if new_topics:
        admin.create_topics(new_topics, wait_for_metadata=True)
