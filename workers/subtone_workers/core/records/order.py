"""Which of a record's versions is the later: one total order, for every role and reader.

Within a partition, offsets tell what came later, whatever the producers' clocks said. Across partitions, and across
topics that were made anew under one name, only timestamps can tell. Comparing two versions at a time by those rules
would run in circles. So a version first takes the timestamp of any earlier version in its log that is stamped later,
and then all sort by timestamp, partition, offset and the time of labeling.
"""

from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from subtone_schemas.position import NO_PARTITION, UNKNOWN_TOPIC, Position

T = TypeVar("T")


class Version(NamedTuple, Generic[T]):
    position: Position
    content: T


def in_order(versions: Sequence[Version[T]]) -> list[Version[T]]:
    """Sort one record's versions, with their timestamps raised. Of two at one position, the last given is later."""
    if len(versions) == 1:
        return list(versions)
    ranked = []
    newest_in_log: dict[tuple[int, str], int] = {}
    for position, content in _by_offset(versions):
        if position.partition != NO_PARTITION:
            log = position.partition, position.topic_id
            # An input without a topic id may be of this log, and if it is not, it is of an older one.
            unknown_log = position.partition, UNKNOWN_TOPIC
            earlier = [newest_in_log[each] for each in (log, unknown_log) if each in newest_in_log]
            newest_in_log[log] = max([position.timestamp, *earlier])
            position = position._replace(timestamp=newest_in_log[log])
        ranked.append(Version(position, content))
    return sorted(ranked, key=lambda version: version.position)


def contenders(versions: Sequence[Version[T]]) -> list[Version[T]]:
    """Return the last version of each log, in order, so that the latest of all is last.

    These stand for all the others: whatever comes next, and in whatever order, the latest is the same as if none had
    been dropped.
    """
    last_in_log: dict[tuple[int, str], Version[T]] = {}
    for version in in_order(versions):
        log = version.position.partition, version.position.topic_id
        last_in_log.pop(log, None)
        last_in_log[log] = version
    return list(last_in_log.values())


def survivors(versions: Sequence[Version[T]], erasures: Iterable[Position]) -> list[Version[T]]:
    """Return the versions that came after every erasure, in order."""
    everything: list[Version[int | None]] = [Version(each.position, number) for number, each in enumerate(versions)]
    everything += [Version(position.as_erasure(), None) for position in erasures]
    kept: list[Version[T]] = []
    for position, number in in_order(everything):
        if number is None:
            kept.clear()
        else:
            kept.append(Version(position, versions[number].content))
    return kept


def is_erased(position: Position, erasures: Iterable[Position]) -> bool:
    return not survivors([Version(position, None)], erasures)


def _by_offset(versions: Sequence[Version[T]]) -> list[Version[T]]:
    """A replayed input can stand at one offset with two timestamps. The later goes first, so that both get it."""

    def place(version: Version[T]) -> tuple[int, str, int]:
        return version.position.offset, version.position.topic_id, -version.position.timestamp

    return sorted(versions, key=place)
