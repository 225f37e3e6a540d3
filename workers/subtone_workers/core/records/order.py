"""Which of a record's versions is the later: one total order, for every role and reader.

Within a partition, offsets tell what came later, whatever the producers' clocks said. Across partitions, and across
topics that were made anew under one name, only timestamps can tell. Comparing two versions at a time by those rules
would run in circles. So a version first takes the timestamp of any earlier version in its log that is stamped later,
and then all sort by timestamp, partition, offset and the time of labeling.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from subtone_schemas.position import NO_PARTITION, UNKNOWN_TOPIC, Position

T = TypeVar("T")


_Log = tuple[int, str]
"""A partition, and the id of its topic. Offsets can be compared only within one."""


class Version(NamedTuple, Generic[T]):
    """One version of a record: where its input stood, and whatever the caller keeps of it."""

    position: Position
    content: T


def in_order(versions: Sequence[Version[T]]) -> list[Version[T]]:
    """Sort one record's versions, with their timestamps raised. Of two at one position, the last given is later."""
    if len(versions) == 1:
        return list(versions)

    raised_versions = []
    newest_in_log: dict[_Log, int] = {}
    for position, content in sorted(versions, key=_offset_order):
        if position.partition != NO_PARTITION:
            log = (position.partition, position.topic_id)
            # An input without a topic id may be of this log, and if it is not, it is of an older one.
            unknown_log = (position.partition, UNKNOWN_TOPIC)
            timestamp = position.timestamp
            for earlier_log in (log, unknown_log):
                timestamp = max(timestamp, newest_in_log.get(earlier_log, timestamp))
            newest_in_log[log] = timestamp
            position = position._replace(timestamp=timestamp)
        raised_versions.append(Version(position, content))
    return sorted(raised_versions, key=attrgetter("position"))


def latest_per_log(versions: Sequence[Version[T]]) -> list[Version[T]]:
    """Return the last version of each log, in order, so that the latest of all is last.

    These stand for all the others: whatever comes next, and in whatever order, the latest is the same as if none had
    been dropped.
    """
    last_in_log: dict[_Log, Version[T]] = {}
    for version in in_order(versions):
        log = (version.position.partition, version.position.topic_id)
        # Removing it first moves the log to the end of the dictionary.
        last_in_log.pop(log, None)
        last_in_log[log] = version
    return list(last_in_log.values())


def after_erasures(versions: Sequence[Version[T]], erasures: Iterable[Position]) -> list[Version[T]]:
    """Return the versions that came after every erasure, in order."""
    # The content is a version's index, or None for an erasure, since a version's own content may be None.
    history: list[Version[int | None]] = []
    for number, version in enumerate(versions):
        history.append(Version(version.position, number))
    for erasure in erasures:
        history.append(Version(erasure.as_erasure(), None))

    kept: list[Version[T]] = []
    for position, index in in_order(history):
        if index is None:
            kept.clear()
        else:
            kept.append(Version(position, versions[index].content))
    return kept


def is_erased(position: Position, erasures: Iterable[Position]) -> bool:
    return not after_erasures([Version(position, None)], erasures)


def _offset_order(version: Version[T]) -> tuple[int, str, int]:
    position = version.position
    # A replayed input can stand at one offset with two timestamps. The later goes first, so that both get it.
    return position.offset, position.topic_id, -position.timestamp
