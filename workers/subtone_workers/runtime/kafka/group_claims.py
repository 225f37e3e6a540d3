"""Keeps two deployments that read one topic from sharing a default group, in which each would get half of the events.

A commit's metadata claims its topic, within the group, for a destination. The first deployment keeps the default name,
whatever its topics are called, and any other gets that name with one of its own claims added. Each topic has a claim
of its own, so a deployment that gains an input keeps its group. A topic's first partition decides, because only one
member at a time can commit on it.
"""

import asyncio
import enum
import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from aiokafka import TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError
from aiokafka.structs import OffsetAndMetadata

from subtone_workers.core.records.record import Partition
from subtone_workers.runtime.kafka.aiokafka_overrides import ExtendedConsumer

_PREFIX = "subtone-"
_DIGEST_LENGTH = 8
_UNCLAIMED_WAIT_SECONDS = 5
_POLL_SECONDS = 0.1


class GroupClaimedError(Exception):
    """Another deployment claimed the group after this process chose it. Choose again."""


class Owner(enum.Enum):
    """Who has claimed our input topics in a group."""

    NOBODY = enum.auto()
    US = enum.auto()
    OTHERS = enum.auto()


@dataclass(frozen=True)
class Claims:
    """The metadata that a deployment's commits carry on each input topic."""

    by_topic: Mapping[str, str]
    are_checked: bool

    @classmethod
    def of(cls, destinations: Mapping[str, str], *, are_checked: bool) -> Self:
        by_topic = {}
        for topic, destination in destinations.items():
            by_topic[topic] = _PREFIX + _digest(f"{topic} {destination}")
        return cls(by_topic, are_checked)

    def owner(self, commits: Mapping[Partition, OffsetAndMetadata]) -> Owner:
        """Tell from the commits on our topics' first partitions who owns a group."""
        owner = Owner.NOBODY
        for partition, commit in commits.items():
            metadata = commit.metadata or ""
            if metadata == self.by_topic[partition.topic]:
                owner = Owner.US
            elif metadata.startswith(_PREFIX):
                return Owner.OTHERS
        return owner

    def fallback_groups(self, default: str) -> list[str]:
        """Return the groups to try if the default is taken. Each but the last is still tried after a topic is added."""
        suffixes = sorted(claim.removeprefix(_PREFIX) for claim in self.by_topic.values())
        if len(suffixes) > 1:
            # Each claim alone may be shared with some other deployment.
            suffixes.append(_digest(" ".join(suffixes)))
        return [f"{default}.{suffix}" for suffix in suffixes]


async def choose_group(connection: dict[str, Any], default: str, claims: Claims) -> str:
    """Return the group that holds our claims, or else the first that holds nobody's."""
    owners = {default: await _owner_of(connection, default, claims)}
    if owners[default] is Owner.US:
        return default
    # The first deployment's offsets may have expired or been reset, and ours are still to be used.
    fallbacks = claims.fallback_groups(default)
    for group in fallbacks:
        try:
            owners[group] = await _owner_of(connection, group, claims)
        except GroupAuthorizationFailedError:
            owners[group] = Owner.NOBODY
        if owners[group] is Owner.US:
            return group
    for group, owner in owners.items():
        if owner is Owner.NOBODY:
            return group
    return fallbacks[-1]


async def claim_group(consumer: ExtendedConsumer, claims: Claims) -> bool:
    """Claim what this new member may, await the other members' claims, and say whether all are ours."""
    existing_topics = [topic for topic in consumer.subscription() if consumer.partitions_for_topic(topic)]
    first_partitions = {TopicPartition(topic, 0) for topic in existing_topics}
    deadline = time.monotonic() + _UNCLAIMED_WAIT_SECONDS
    while True:
        commits = await consumer.fetch_commits(first_partitions)
        if claims.owner(commits) is Owner.OTHERS:
            return False
        unclaimed = first_partitions - _claimed_partitions(commits, claims)
        if not unclaimed:
            return True
        for partition in unclaimed & consumer.assignment():
            await _claim(consumer, partition, commits.get(partition), claims)
        # A member of an earlier release commits, and claims nothing.
        if unclaimed <= commits.keys() and time.monotonic() > deadline:
            return True
        await asyncio.sleep(_POLL_SECONDS)


def _claimed_partitions(commits: Mapping[Partition, OffsetAndMetadata], claims: Claims) -> set[Partition]:
    return {partition for partition, commit in commits.items() if commit.metadata == claims.by_topic[partition.topic]}


async def _claim(
    consumer: ExtendedConsumer, partition: Partition, last_commit: OffsetAndMetadata | None, claims: Claims
) -> None:
    """Commit our claim, without moving the group's offset."""
    offset = last_commit.offset if last_commit else await consumer.first_offset(partition)
    await consumer.commit({partition: (offset, claims.by_topic[partition.topic])})


async def _owner_of(connection: dict[str, Any], group: str, claims: Claims) -> Owner:
    first_partitions = [TopicPartition(topic, 0) for topic in claims.by_topic]
    async with ExtendedConsumer(group_id=group, enable_auto_commit=False, **connection) as consumer:
        return claims.owner(await consumer.fetch_commits(first_partitions))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]
