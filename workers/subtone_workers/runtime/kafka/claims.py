"""Keeps two deployments that read one topic from sharing a default group, in which each would get half of the events.

A commit's metadata claims the group for a destination. The first deployment keeps the default name, whatever its
topics are called, and any other gets that name with its own claim added. A topic's first partition decides, because
only one member at a time can commit on it.
"""

import asyncio
import hashlib
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError

_PREFIX = "subtone-"
_PATIENCE_SECONDS = 5
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Claim:
    destination: str
    is_checked: bool
    """A group that the user named is the user's to share."""

    @property
    def text(self) -> str:
        return _PREFIX + hashlib.sha256(self.destination.encode()).hexdigest()[:8]


async def choose_group(connection: dict[str, Any], default: str, claim: str, topics: Collection[str]) -> str:
    own = f"{default}.{claim.removeprefix(_PREFIX)}"
    claims = await _claims_on(connection, default, topics)
    if claims == {claim}:
        return default
    if claims:
        return own
    # The first deployment's offsets may have expired or been reset, and ours are still to be used.
    with suppress(GroupAuthorizationFailedError):
        if await _claims_on(connection, own, topics):
            return own
    return default


async def holds_claim(consumer: AIOKafkaConsumer, claim: str) -> bool:
    """Claim what this new member may, await the other members' claims, and say whether all are ours."""
    firsts = [TopicPartition(topic, 0) for topic in consumer.subscription() if consumer.partitions_for_topic(topic)]
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        committed = await consumer._coordinator.fetch_committed_offsets(firsts)
        if _claims_in(committed) - {claim}:
            return False
        unclaimed = [first for first in firsts if first not in committed or committed[first].metadata != claim]
        for first in consumer.assignment().intersection(unclaimed):
            offsets = (
                {first: committed[first].offset} if first in committed else await consumer.beginning_offsets([first])
            )
            await consumer.commit({first: (offsets[first], claim)})
        # A member of an earlier release commits, and claims nothing.
        is_in_use = all(first in committed for first in unclaimed)
        if not unclaimed or (is_in_use and time.monotonic() > deadline):
            return True
        await asyncio.sleep(_PAUSE_SECONDS)


async def _claims_on(connection: dict[str, Any], group: str, topics: Collection[str]) -> set[str]:
    async with AIOKafkaConsumer(group_id=group, enable_auto_commit=False, **connection) as consumer:
        firsts = [TopicPartition(topic, 0) for topic in topics]
        return _claims_in(await consumer._coordinator.fetch_committed_offsets(firsts))


def _claims_in(committed: dict[TopicPartition, Any]) -> set[str]:
    return {each.metadata for each in committed.values() if (each.metadata or "").startswith(_PREFIX)}
