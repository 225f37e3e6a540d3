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
_MAX_DIGITS = 18
_MAX_TOPIC_ID_BYTES = 64
_RECORD_OVERHEAD_BYTES = 30
_HEADER_OVERHEAD_BYTES = 10

Headers = list[tuple[str, bytes]]
Outgoing = tuple[bytes | None, bytes | None, Headers]
"""A key, a value and headers. It is a bare tuple because one is made for each event."""


class Partition(NamedTuple):
    """One partition of a topic. It equals aiokafka's `TopicPartition` of the same values."""

    topic: str
    partition: int


class Record(msgspec.Struct, gc=False):
    """A record that was read. It is quicker to build than aiokafka's own."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    """In milliseconds, and 0 or -1 if there is none."""
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, Any]] = ()
    """Each value is bytes or None."""
    topic_id: str = UNKNOWN_TOPIC

    @property
    def position(self) -> Position:
        """Where the record first stood, so that a replayed one cannot pass for a later edit or outlive a tombstone."""
        if self.headers:
            before_replay = self._position_before_replay()
            if before_replay:
                return before_replay
        return Position(self.timestamp, self.partition, self.offset, "", self.topic_id)

    def _position_before_replay(self) -> Position | None:
        headers = dict(self.headers)
        if FIRST_OFFSET not in headers:
            return None
        offset = _parse_number(headers[FIRST_OFFSET])
        if offset is None:
            return None
        timestamp = _parse_number(headers.get(_FIRST_TIMESTAMP))
        if timestamp is None:
            timestamp = self.timestamp
        topic_id = headers.get(_FIRST_TOPIC_ID) or b""
        return Position(timestamp, self.partition, offset, "", topic_id[:_MAX_TOPIC_ID_BYTES].decode(errors="replace"))


Rejects = list[tuple[Record, BadRecordError]]
"""Records that can never be processed, each with the reason."""


def replay_headers(first: Position) -> Headers:
    """Return the headers in which a replayed record keeps its first position.

    The broker gives it a new offset, and on a `LogAppendTime` topic a new timestamp.
    """
    return [
        (FIRST_OFFSET, b"%d" % first.offset),
        (_FIRST_TIMESTAMP, b"%d" % max(0, first.timestamp)),
        (_FIRST_TOPIC_ID, first.topic_id.encode()),
    ]


def size_of(record: Outgoing) -> int:
    """Return at least the bytes that a record takes in a batch."""
    key, value, headers = record
    size = _RECORD_OVERHEAD_BYTES + len(key or b"") + len(value or b"")
    for name, content in headers:
        size += _HEADER_OVERHEAD_BYTES + len(name.encode()) + len(content or b"")
    return size


def by_partition(records: Sequence[Record]) -> dict[int, list[Record]]:
    grouped = defaultdict(list)
    for record in records:
        grouped[record.partition].append(record)
    return grouped


def _parse_number(header: bytes | None) -> int | None:
    if header and header.isdigit() and len(header) <= _MAX_DIGITS:
        return int(header)
    return None
