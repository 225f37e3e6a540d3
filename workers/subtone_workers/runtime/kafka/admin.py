"""Asks about topics, and creates them."""

import asyncio
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError as AIOKafkaError
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    InvalidConfigurationError,
    KafkaError,
    PolicyViolationError,
    TopicAuthorizationFailedError,
    for_code,
)

from subtone_schemas.settings import Settings, Topics
from subtone_workers.runtime.kafka.clients import async_connection, blocking_connection, explained_error

log = logging.getLogger(__name__)
_COMPACTED = {"cleanup.policy": "compact"}
"""Old snapshots must never expire."""
_STATE_CLEANING = (
    {"segment.bytes": str(16 * 2**20), "min.cleanable.dirty.ratio": "0.1"},
    {"segment.bytes": str(50 * 2**20)},
)
"""A process reads all snapshots that are left, so they should go soon. The second is the least on Confluent Cloud."""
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
    missing = [name for name, count in partition_counts(admin, names).items() if not count]
    new_topics = {name: options for name in missing if name != topics.state}
    if new_topics:
        admin.create_topics(new_topics, wait_for_metadata=True)
    if topics.state in missing:
        _create_state_topic(admin, topics.state, options)


def _create_state_topic(admin: KafkaAdminClient, name: str, options: dict[str, int]) -> None:
    """Ask for the quickest cleaning that the cluster allows. MSK Serverless allows none to be set."""
    for cleaning in _STATE_CLEANING:
        with suppress(PolicyViolationError, InvalidConfigurationError):
            admin.create_topics({name: options | {"configs": _COMPACTED | cleaning}}, wait_for_metadata=True)
            return
    admin.create_topics({name: options | {"configs": _COMPACTED}}, wait_for_metadata=True)
    log.warning("The cluster sets the segment size of %s itself, so a role may take longer to read its state", name)
