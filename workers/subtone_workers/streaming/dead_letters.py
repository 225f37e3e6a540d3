"""The form of a dead letter, and when there are too many."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.labeled import Source
from subtone_schemas.order import NO_PARTITION, Position
from subtone_workers.streaming.record import Record

Headers = list[tuple[str, bytes]]
Outgoing = tuple[bytes | None, bytes | None, Headers]
"""A key, a value and headers."""
Rejects = list[tuple[Record, BadRecordError]]

FACT_PREFIX = "subtone."
FIRST_OFFSET = FACT_PREFIX + "first-offset"
_SOURCE = FACT_PREFIX + "source"
_GOOD_RECORD_WEIGHT = 9


def first_offset(record: Record) -> int:
    """A replayed record keeps its first place, so that it cannot pass for a later edit or outlive a tombstone."""
    for name, value in record.headers:
        if name == FIRST_OFFSET and value and value.isdigit() and len(value) < 19:
            return int(value)
    return record.offset


def source_header(tombstone: Record) -> tuple[str, bytes]:
    """A tombstone has no value to name its input in, yet readers must know which labels came before it."""
    return _SOURCE, msgspec.json.encode(
        Source(tombstone.topic, tombstone.partition, tombstone.offset, tombstone.timestamp)
    )


def tombstone_position(tombstone: Record) -> Position:
    try:
        source = msgspec.json.decode(dict(tombstone.headers).get(_SOURCE) or b"", type=Source)
    except ValueError:
        return Position(tombstone.timestamp, NO_PARTITION, 0)
    return source.position()


def shorter_and_shorter(record: Record, error: BadRecordError, group: str) -> Iterator[Outgoing]:
    """Yield the dead letter with its bytes intact, then ever smaller ones in case the broker will not take it."""
    facts = {
        "reason": error.reason,
        "detail": str(error)[:300],
        "topic": record.topic,
        "partition": record.partition,
        "offset": first_offset(record),
        "timestamp": record.timestamp,
        "group": group,
    }
    headers = [(FACT_PREFIX + name, str(fact).encode()) for name, fact in facts.items()]
    key, value = record.key, record.value
    yield key, b"" if key is None and value is None else value, [*record.headers, *headers]
    headers.append((FACT_PREFIX + "truncated", b"true"))
    for size in (2**19, 2**14, 0):
        yield key and key[: size // 4], (value or b"")[:size], headers


class FloodGuard:
    """Trips when over nine in ten of a topic's records are bad, for `limit` records. Zero turns it off."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._excess: Counter[str] = Counter()

    def check(self, topic: str, total: int, errors: Sequence[BadRecordError]) -> None:
        excess = self._excess[topic] + len(errors) - _GOOD_RECORD_WEIGHT * (total - len(errors))
        self._excess[topic] = max(0, excess)
        if errors and 0 < self._limit <= excess:
            commonest = Counter(error.reason for error in errors).most_common(1)[0][0]
            example = next(error for error in errors if error.reason == commonest)
            raise SubtoneError(
                f"nearly every record on {topic} is bad ({commonest}: {example}). They stay unread on the topic. "
                "Fix the cause, or set flood_limit = 0 to send them all to the dead-letter topic."
            )
