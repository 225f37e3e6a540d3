"""Tells the user when a group is about to read a topic from its start.

A broker deletes the offsets of a group that has been empty for `offsets.retention.minutes`, and keeps no trace of them.
So only the user can tell such a group from a new one.
"""

import logging
from typing import Any, NamedTuple

from aiokafka import TopicPartition

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.broker import Subscription
from subtone_workers.runtime.kafka.aiokafka_overrides import ExtendedConsumer

log = logging.getLogger(__name__)


class _Unread(NamedTuple):
    """What a topic holds on the partitions where the group has no offset."""

    records: int
    is_whole_topic: bool


async def check_offsets(connection: dict[str, Any], subscription: Subscription, *, are_required: bool) -> None:
    """Call this before joining the group, whose first commits would hide that there were none."""
    group = subscription.group
    async with ExtendedConsumer(group_id=group, enable_auto_commit=False, **connection) as consumer:
        await consumer.client.set_topics(list(subscription.topics))
        unread_by_topic = {topic: await _unread(consumer, topic) for topic in subscription.topics}

    for topic, unread in unread_by_topic.items():
        if not unread.records:
            continue
        finding = f"Group {group} has no offsets for up to {unread.records:,} records of {topic}"
        # A partition that was added while the role was stopped has none either.
        if not unread.is_whole_topic:
            log.warning("%s, on partitions that are new to it. Reading those from their start.", finding)
        elif are_required:
            remedy = "set the group's offsets, or start once without [kafka] require_offsets"
            raise SubtoneError(f"{finding}: it is new, or they expired; {remedy}")
        else:
            log.warning("%s: it is new, or they expired while it was stopped. Reading from the start.", finding)


async def _unread(consumer: ExtendedConsumer, topic: str) -> _Unread:
    partitions = {TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic) or ()}
    commits = await consumer.fetch_commits(partitions)
    uncommitted = list(partitions - commits.keys())
    if not uncommitted:
        return _Unread(records=0, is_whole_topic=False)
    starts = await consumer.beginning_offsets(uncommitted)
    ends = await consumer.end_offsets(uncommitted)
    return _Unread(sum(ends.values()) - sum(starts.values()), is_whole_topic=not commits)
