"""The form of a dead letter."""

from collections.abc import Iterator

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.position import UNKNOWN_TOPIC, Position
from subtone_workers.core.records.record import Headers, Outgoing, Record

FACT_PREFIX = "subtone."
_MAX_DETAIL_LENGTH = 300
_TRUNCATED_VALUE_BYTES = (2**19, 2**14, 0)
_VALUE_BYTES_PER_KEY_BYTE = 4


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


def whole_letter(record: Record, error: BadRecordError, group: str) -> Outgoing:
    """Return a record's dead letter: its own bytes and headers, with the facts in more headers."""
    value = record.value
    if record.key is None and value is None:
        value = b""
    return record.key, value, [*record.headers, *_fact_headers(record, error, group)]


def truncated_letters(record: Record, error: BadRecordError, group: str) -> Iterator[Outgoing]:
    """Yield ever smaller dead letters, for a broker that will not take the whole one."""
    headers = _fact_headers(record, error, group)
    headers.append((FACT_PREFIX + "truncated", b"true"))
    value = record.value or b""
    for value_bytes in _TRUNCATED_VALUE_BYTES:
        key = record.key
        if key:
            key = key[: value_bytes // _VALUE_BYTES_PER_KEY_BYTE]
        yield key, value[:value_bytes], headers


def facts_of(record: Record) -> DeadLetter | None:
    """Read a dead letter's headers. Return None for a record that Subtone did not write."""
    facts = {}
    for name, value in record.headers:
        if name.startswith(FACT_PREFIX):
            facts[name.removeprefix(FACT_PREFIX)] = (value or b"").decode(errors="replace")
    try:
        return msgspec.convert(facts, DeadLetter, strict=False)
    except msgspec.ValidationError:
        return None


def _fact_headers(record: Record, error: BadRecordError, group: str) -> Headers:
    position = record.position
    letter = DeadLetter(
        topic=record.topic,
        partition=position.partition,
        offset=position.offset,
        timestamp=position.timestamp,
        reason=error.reason,
        detail=str(error)[:_MAX_DETAIL_LENGTH],
        group=group,
        topic_id=position.topic_id,
    )
    facts = msgspec.to_builtins(letter)
    return [(FACT_PREFIX + name, str(fact).encode()) for name, fact in facts.items()]
