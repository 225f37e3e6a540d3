"""Checks that a role's topics exist, and that this login has the role's ACLs."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    GroupAuthorizationFailedError,
    NotCoordinatorError,
)

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import BUILT_IN_KINDS, Kind
from subtone_schemas.settings import Settings
from subtone_workers.runtime.kafka.admin import admin_client, cleanup_policy, partition_counts
from subtone_workers.tools.doctor.acls import Acl
from subtone_workers.tools.doctor.finding import SetupFinding

_COORDINATOR_NOT_READY = (CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError)
_COORDINATOR_RETRIES = 10
_RETRY_SECONDS = 0.5


def check_topics_and_acls(
    settings: Settings, acls: Sequence[Acl], default_kinds: Collection[Kind]
) -> Iterator[SetupFinding]:
    """Call this once a bootstrap server has answered, since it blames any other failure on the advertised addresses.

    `default_kinds` are those that the role takes because no flag names any.
    """
    state_topic = settings.topics.state
    try:
        with admin_client(settings) as admin:
            unused_topics = _unused_topics(admin, acls, default_kinds)
            for acl in acls:
                if acl.resource == "group":
                    yield _check_group(admin, acl)
                elif acl.name in unused_topics:
                    yield SetupFinding.warning("topic", f"{acl.name} is missing; the role runs without its kind")
                else:
                    yield _check_topic(admin, acl)
            uses_state_topic = any(acl.name == state_topic for acl in acls)
            if uses_state_topic and _partition_count(admin, state_topic):
                yield _check_compaction(admin, state_topic)
    except SubtoneError as error:
        yield SetupFinding.failed("connection", f"the addresses that the brokers advertise may be wrong: {error}")


def _unused_topics(admin: KafkaAdminClient, acls: Sequence[Acl], kinds: Collection[Kind]) -> set[str]:
    """Return the topics of the built-in kinds whose inputs are all missing, provided that the role has another kind."""
    read_topics = {acl.name for acl in acls if acl.operation == "READ"}
    unused_topics = set()
    has_work = False
    for kind in kinds:
        topics = {*kind.topics, kind.output}
        if any(_partition_count(admin, topic) != 0 for topic in topics & read_topics):
            has_work = True
        elif kind.name in BUILT_IN_KINDS:
            unused_topics |= topics
    if not has_work:
        return set()
    return unused_topics


def _check_topic(admin: KafkaAdminClient, acl: Acl) -> SetupFinding:
    if _partition_count(admin, acl.name) == 0:
        return SetupFinding.failed("topic", f"{acl.name} is missing; `subtone topics --create` makes it")
    (description,) = admin.describe_topics([acl.name])
    return _check_operation(acl, description)


def _check_group(admin: KafkaAdminClient, acl: Acl) -> SetupFinding:
    description = _describe_group_patiently(admin, acl.name)
    if description and not description.get("authorized_operations"):
        return SetupFinding.passed("ACL", f"may see group {acl.name}; Kafka tells the rest once the role has run")
    return _check_operation(acl, description)


def _check_operation(acl: Acl, description: Mapping[str, Any]) -> SetupFinding:
    allowed_operations = description.get("authorized_operations") or ()
    action = f"{acl.operation} {acl.resource} {acl.name}"
    if acl.operation in allowed_operations:
        return SetupFinding.passed("ACL", f"may {action}")
    return SetupFinding.failed("ACL", f"may not {action}")


def _check_compaction(admin: KafkaAdminClient, topic: str) -> SetupFinding:
    policy = cleanup_policy(admin, topic)
    if policy is None:
        return SetupFinding.passed(
            "topic", f"may not read the settings of {topic}; see that its cleanup.policy is compact"
        )
    if policy == "compact":
        return SetupFinding.passed("topic", f"{topic} is compacted")
    return SetupFinding.failed("topic", f"{topic} has cleanup.policy={policy}, so state expires; set it to compact")


def _partition_count(admin: KafkaAdminClient, topic: str) -> int | None:
    return partition_counts(admin, [topic])[topic]


def _describe_group_patiently(admin: KafkaAdminClient, group: str) -> dict[str, Any]:
    """A new cluster sets up its coordinator when first asked."""
    for _ in range(_COORDINATOR_RETRIES):
        with suppress(*_COORDINATOR_NOT_READY):
            return _describe_group(admin, group)
        time.sleep(_RETRY_SECONDS)
    return _describe_group(admin, group)


def _describe_group(admin: KafkaAdminClient, group: str) -> dict[str, Any]:
    """The description is empty if this login may not see the group."""
    try:
        descriptions = admin.describe_groups([group], include_authorized_operations=True)
    except GroupAuthorizationFailedError:
        return {}
    return dict(descriptions[group])
