"""Finds a topic's name from its id, which is all that a stored position keeps of it."""

import asyncio
from collections.abc import Collection

from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaError

from subtone_schemas.settings import Settings
from subtone_workers.runtime.kafka.clients import async_connection, explained_error
from subtone_workers.runtime.kafka.topic_ids import TopicIds


def topic_names_by_id(settings: Settings, topics: Collection[str]) -> dict[str, str]:
    """Return these topics by their present ids. One that is missing, or that has no id, is left out."""
    topic_ids = TopicIds()

    async def ask() -> None:
        client = AIOKafkaClient(**async_connection(settings))
        try:
            await client.bootstrap()
            await topic_ids.ask(client, topics)
        finally:
            await client.close()

    try:
        asyncio.run(ask())
    except KafkaError as error:
        raise explained_error(settings, error) from None
    topic_ids.update()
    return {topic_id: name for name, topic_id in topic_ids.current.items()}
