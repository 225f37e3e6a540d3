"""Tells which records an input erases, and passes that on to the readers of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError, Deletion
from subtone_schemas.labeled import Source
from subtone_schemas.position import NO_PARTITION, Position
from subtone_workers.core.decoding.decoder import Decoded, EventDecoder
from subtone_workers.core.decoding.keys import id_of_key, ids_without_mapping
from subtone_workers.core.records.record import Headers, Record

_SOURCE = "subtone.source"
_IDS = "subtone.ids"
TOMBSTONE_HEADERS = (_SOURCE, _IDS)
_JAVA_INTEGER_SIZES = (4, 8)


@dataclass(frozen=True, slots=True)
class Tombstone:
    """A record without a value, or a change-capture delete. A key such as `"7"` can mean more than one id."""

    ids: tuple[str, ...]


def decode_records(decoder: EventDecoder, records: Sequence[Record]) -> list[Decoded | Tombstone | BadRecordError]:
    values = map(attrgetter("value"), records)
    keys = map(attrgetter("key"), records)
    decoded: list[Any] = decoder.attempt_all(values, keys)
    if set(map(type, decoded)) == {tuple}:
        return decoded
    for number, (record, outcome) in enumerate(zip(records, decoded, strict=True)):
        if record.value is None:
            decoded[number] = _tombstone_of(decoder, record.key)
        elif isinstance(outcome, Deletion):
            decoded[number] = Tombstone((outcome.id,)) if outcome.id else _nameless()
    return decoded


def tombstone_headers(record: Record, tombstone: Tombstone, key: bytes) -> Headers:
    """A tombstone has no value to name its input in, yet readers must know which labels came before it."""
    headers = [(_SOURCE, msgspec.json.encode(Source.at(record.topic, record.position)))]
    if list(tombstone.ids) != ids_without_mapping(key):
        headers.append((_IDS, msgspec.json.encode(tombstone.ids)))
    return headers


def tombstone_position(tombstone: Record) -> Position:
    """Return the position of the input behind a tombstone on a labeled topic."""
    try:
        return msgspec.json.decode(dict(tombstone.headers).get(_SOURCE) or b"", type=Source).position()
    except ValueError:
        return Position(tombstone.timestamp, NO_PARTITION, 0)


def tombstone_ids(tombstone: Record) -> list[str]:
    """Return the ids that a tombstone on a labeled topic erases."""
    try:
        return msgspec.json.decode(dict(tombstone.headers).get(_IDS) or b"", type=list[str])
    except ValueError:
        return ids_without_mapping(tombstone.key) if tombstone.key else []


def _tombstone_of(decoder: EventDecoder, key: bytes | None) -> Tombstone | BadRecordError:
    if not key:
        return BadRecordError("empty", "the record has neither a key nor a value")
    try:
        return Tombstone(decoder.ids_of_key(key))
    except BadRecordError as error:
        if len(key) in _JAVA_INTEGER_SIZES:
            # A binary number starts with a zero byte, as a schema registry's frame does.
            return Tombstone((str(int.from_bytes(key)), id_of_key(key)))
        return BadRecordError("bad_key", f"the tombstone's key cannot be read: {error}")


def _nameless() -> BadRecordError:
    return BadRecordError("bad_key", "the record is a deletion, but neither it nor its key holds an id")
