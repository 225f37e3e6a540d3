"""The form of a dead letter."""

from collections.abc import Iterator

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.position import UNKNOWN_TOPIC, Position
from subtone_workers.core.records.record import Outgoing, Record

FACT_PREFIX = "subtone."
_LONGEST_DETAIL = 300
_SHORTER_SIZES = (2**19, 2**14, 0)


class DeadLetter(msgspec.Struct, omit_defaults=True, rename="kebab"):
    """Why a record was set aside, and where it first stood. Each field is a header."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    reason: str
    detail: str
    group: str
    topic_id: str = UNKNOWN_TOPIC
    truncated: bool = False

    @property
    def position(self) -> Position:
        return Position(self.timestamp, self.partition, self.offset, "", self.topic_id)


def shorter_and_shorter(record: Record, error: BadRecordError, group: str) -> Iterator[Outgoing]:
    """Yield the dead letter with its bytes intact, then ever smaller ones in case the broker will not take it."""
    first = record.position
    detail = str(error)[:_LONGEST_DETAIL]
    letter = DeadLetter(
        record.topic, first.partition, first.offset, first.timestamp, error.reason, detail, group, first.topic_id
    )
    headers = [(FACT_PREFIX + name, str(fact).encode()) for name, fact in msgspec.to_builtins(letter).items()]
    key, value = record.key, record.value
    yield key, b"" if key is None and value is None else value, [*record.headers, *headers]
    headers.append((FACT_PREFIX + "truncated", b"true"))
    for size in _SHORTER_SIZES:
        yield key and key[: size // 4], (value or b"")[:size], headers


def facts_of(record: Record) -> DeadLetter | None:
    """Return None for a record that Subtone did not write."""
    facts = {}
    for name, value in record.headers:
        if name.startswith(FACT_PREFIX):
            facts[name.removeprefix(FACT_PREFIX)] = (value or b"").decode(errors="replace")
    try:
        return msgspec.convert(facts, DeadLetter, strict=False)
    except msgspec.ValidationError:
        return None
