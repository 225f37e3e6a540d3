"""The ACLs that each role needs."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from subtone_schemas.kinds import Kind
from subtone_schemas.routes import topics_of
from subtone_schemas.settings import Settings
from subtone_workers.roles.label.routes import routes_of
from subtone_workers.runtime.loop.role import default_group


class Acl(NamedTuple):
    """Each of READ and WRITE implies DESCRIBE."""

    resource: Literal["topic", "group"]
    name: str
    operation: Literal["READ", "WRITE"]


def worker_acls(
    settings: Settings, kinds: Collection[Kind], named_tasks: Sequence[str], *, keeps_state: bool
) -> list[Acl]:
    reads = _raw_topics(kinds)
    routes = [route for kind in kinds for route in routes_of(kind, named_tasks or kind.tasks)]
    writes = _labeled_topics(kinds) + topics_of(routes)
    if keeps_state:
        internal_topics = [settings.topics.by_issue, settings.topics.state]
        reads += internal_topics
        writes += internal_topics
    group = default_group("worker", *sorted(set(named_tasks)))
    return _role_acls(settings, group, reads, writes)


def archive_acls(settings: Settings, kinds: Collection[Kind]) -> list[Acl]:
    reads = [*_raw_topics(kinds), *_labeled_topics(kinds), settings.topics.feedback]
    return _role_acls(settings, default_group("archive"), reads, writes=[])


def monitor_acls(settings: Settings, only_kind: Kind | None) -> list[Acl]:
    kinds = settings.monitored_kinds
    group = default_group("monitor")
    if only_kind:
        kinds = [only_kind]
        group = default_group("monitor", only_kind.name)
    internal_topics = [settings.topics.by_outlet, settings.topics.state]
    reads = [*_labeled_topics(kinds), *internal_topics]
    writes = [*internal_topics, settings.topics.alerts]
    return _role_acls(settings, group, reads, writes)


def index_acls(settings: Settings, kind: Kind) -> list[Acl]:
    group = default_group("index", kind.name, settings.index.name or "INDEX")
    return _role_acls(settings, group, reads=[kind.output, settings.topics.state], writes=[settings.topics.state])


def _role_acls(settings: Settings, group: str, reads: Sequence[str], writes: Sequence[str]) -> list[Acl]:
    """Every role also writes dead letters, and joins its default group unless the settings name another."""
    acls = [Acl("topic", topic, "READ") for topic in reads]
    acls += [Acl("topic", topic, "WRITE") for topic in writes]
    acls.append(Acl("topic", settings.topics.dead_letter, "WRITE"))
    acls.append(Acl("group", settings.group_name(group), "READ"))
    return acls


def _raw_topics(kinds: Collection[Kind]) -> list[str]:
    topics: list[str] = []
    for kind in kinds:
        topics += kind.topics
    return sorted(topics)


def _labeled_topics(kinds: Collection[Kind]) -> list[str]:
    return sorted(kind.output for kind in kinds)
