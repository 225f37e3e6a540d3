"""A Kafka record, as roles see it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.position import UNKNOWN_TOPIC, Position

FIRST_OFFSET = "subtone.first-offset"
_FIRST_TIMESTAMP = "subtone.first-timestamp"
_FIRST_TOPIC_ID = "subtone.first-topic-id"
_MOST_DIGITS = 18
_RECORD_OVERHEAD = 30
_HEADER_OVERHEAD = 10

Headers = list[tuple[str, bytes]]
Outgoing = tuple[bytes | None, bytes | None, Headers]
"""A key, a value and headers. It is a bare tuple because one is made for each event."""


class Partition(NamedTuple):
    """It equals aiokafka's `TopicPartition` of the same values."""

    topic: str
    partition: int


class Record(msgspec.Struct, gc=False):
    """It is quicker to build than aiokafka's own. The timestamp is in milliseconds, and 0 or -1 if there is none."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, Any]] = ()
    """Each value is bytes or None."""
    topic_id: str = UNKNOWN_TOPIC

    @property
    def position(self) -> Position:
        """A replayed record keeps its first place, so that it cannot pass for a later edit or outlive a tombstone."""
        headers = dict(self.headers)
        offset = _number(headers[FIRST_OFFSET]) if FIRST_OFFSET in headers else None
        if offset is None:
            return Position(self.timestamp, self.partition, self.offset, "", self.topic_id)
        timestamp = _number(headers.get(_FIRST_TIMESTAMP))
        topic_id = (headers.get(_FIRST_TOPIC_ID) or b"")[:64].decode(errors="replace")
        return Position(self.timestamp if timestamp is None else timestamp, self.partition, offset, "", topic_id)


Rejects = list[tuple[Record, BadRecordError]]


def replay_headers(first: Position) -> Headers:
    """The broker gives a replayed record a new offset, and on a `LogAppendTime` topic a new timestamp."""
    return [
        (FIRST_OFFSET, b"%d" % first.offset),
        (_FIRST_TIMESTAMP, b"%d" % max(0, first.timestamp)),
        (_FIRST_TOPIC_ID, first.topic_id.encode()),
    ]


def size_of(record: Outgoing) -> int:
    """Return at least the bytes that a record takes in a batch."""
    key, value, headers = record
    size = _RECORD_OVERHEAD + len(key or b"") + len(value or b"")
    for name, content in headers:
        size += _HEADER_OVERHEAD + len(name.encode()) + len(content or b"")
    return size


def by_partition(records: Sequence[Record]) -> dict[int, list[Record]]:
    shares = defaultdict(list)
    for record in records:
        shares[record.partition].append(record)
    return shares


def _number(value: bytes | None) -> int | None:
    return int(value) if value and value.isdigit() and len(value) <= _MOST_DIGITS else None
