"""Asks for topics' ids, which change when a topic is created again. aiokafka lacks the request that carries them."""

import base64
import struct
from collections.abc import Collection

from aiokafka import AIOKafkaClient
from aiokafka.client import ConnectionGroup
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields

_METADATA_API = 3
_FIRST_VERSION_WITH_IDS = 10
_TEXT = CompactString("utf-8")
_TAGS = ("tags", TaggedFields)
_ID = ("id", Schema(("high", Int64), ("low", Int64)))
_NO_ID = (0, 0)
_BROKER = Schema(("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)
_PARTITION = Schema(
    ("error", Int16),
    ("partition", Int32),
    ("leader", Int32),
    ("leader_epoch", Int32),
    ("replicas", CompactArray(Int32)),
    ("in_sync", CompactArray(Int32)),
    ("offline", CompactArray(Int32)),
    _TAGS,
)
_TOPIC = Schema(
    ("error", Int16),
    ("name", _TEXT),
    _ID,
    ("is_internal", Boolean),
    ("partitions", CompactArray(_PARTITION)),
    ("operations", Int32),
    _TAGS,
)


class _Metadata(Response):  # type: ignore[misc]
    API_KEY = _METADATA_API
    API_VERSION = _FIRST_VERSION_WITH_IDS
    SCHEMA = Schema(
        ("throttle_ms", Int32),
        ("brokers", CompactArray(_BROKER)),
        ("cluster", _TEXT),
        ("controller", Int32),
        ("topics", CompactArray(_TOPIC)),
        ("operations", Int32),
        _TAGS,
    )


class _MetadataQuery(RequestStruct):  # type: ignore[misc]
    FLEXIBLE_VERSION = True
    API_KEY = _METADATA_API
    API_VERSION = _FIRST_VERSION_WITH_IDS
    RESPONSE_TYPE = _Metadata
    SCHEMA = Schema(
        ("topics", CompactArray(_ID, ("name", _TEXT), _TAGS)),
        ("create_topics", Boolean),
        ("with_cluster_operations", Boolean),
        ("with_topic_operations", Boolean),
        _TAGS,
    )


class _TopicIdsRequest(Request[_MetadataQuery]):  # type: ignore[misc]
    API_KEY = _METADATA_API

    def __init__(self, topics: Collection[str]) -> None:
        self._topics = topics

    def build(self, _: type[_MetadataQuery]) -> _MetadataQuery:
        return _MetadataQuery(
            topics=[(_NO_ID, topic, {}) for topic in self._topics],
            create_topics=False,
            with_cluster_operations=False,
            with_topic_operations=False,
            tags={},
        )


class TopicIds:
    """The ids as Kafka's tools print them. A missing topic has none, nor has any before Kafka 2.8."""

    def __init__(self) -> None:
        self.current: dict[str, str] = {}
        self._reported: dict[str, str] = {}
        self._replaced: set[str] = set()

    async def ask(self, client: AIOKafkaClient, topics: Collection[str]) -> None:
        """Ask a broker for the ids. They become current at the next `update`."""
        request = _TopicIdsRequest(topics)
        try:
            # On the usual connection, this would wait behind a fetch.
            reply = await client.send(client.get_random_node(), request, group=ConnectionGroup.COORDINATION)
        except NotImplementedError:
            return
        for _, name, halves, *_ in reply.topics:
            topic_id = _format_id(*halves)
            # One broker can still tell of a topic that another knows to be gone.
            if tuple(halves) != _NO_ID and topic_id not in self._replaced:
                self._reported[name] = topic_id

    def update(self) -> set[str]:
        """Make the last reported ids current, and return the topics that were created again."""
        recreated = {name for name, topic_id in self.current.items() if self._reported[name] != topic_id}
        self._replaced.update(self.current[name] for name in recreated)
        self.current = dict(self._reported)
        return recreated


def _format_id(high: int, low: int) -> str:
    packed = struct.pack(">qq", high, low)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")
