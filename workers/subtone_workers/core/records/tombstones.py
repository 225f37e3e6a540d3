"""Tells which records an input erases, and passes that on to the readers of labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError, Deletion
from subtone_schemas.labeled import Source
from subtone_schemas.position import NO_PARTITION, Position
from subtone_workers.core.decoding.decoder import Decoded, EventDecoder
from subtone_workers.core.decoding.keys import id_of_key, ids_without_mapping
from subtone_workers.core.records.framing import key_of, keys_of, values_of
from subtone_workers.core.records.record import Headers, Record

_SOURCE_HEADER = "subtone.source"
_IDS_HEADER = "subtone.ids"
TOMBSTONE_HEADERS = (_SOURCE_HEADER, _IDS_HEADER)
_JAVA_INTEGER_SIZES = (4, 8)


@dataclass(frozen=True, slots=True)
class Tombstone:
    """A record without a value, or a change-capture delete. A key such as `"7"` can mean more than one id."""

    ids: tuple[str, ...]


def decode_records(
    decoder: EventDecoder, records: Sequence[Record], values: Sequence[Any] | None = None
) -> list[Decoded | Tombstone | BadRecordError]:
    """Return what each record is: an event, a tombstone, or a bad record. Pass `values_of` them if you have it."""
    if values is None:
        values = values_of(records, decoder.unframe)
    keys = keys_of(records, decoder.unframe)
    outcomes: list[Any] = decoder.decode_batch(values, keys)
    # Most batches hold only events, and this tells so without a loop in Python. An event is a tuple: see `Decoded`.
    are_all_events = set(map(type, outcomes)) == {tuple}
    if are_all_events:
        return outcomes

    for index, record in enumerate(records):
        if record.value is None:
            outcomes[index] = _tombstone_of_key(decoder, key_of(record, decoder.unframe))
        elif isinstance(outcomes[index], Deletion):
            outcomes[index] = _tombstone_of_deletion(outcomes[index])
    return outcomes


def tombstone_headers(record: Record, tombstone: Tombstone, key: bytes) -> Headers:
    """Return the headers with which a tombstone is passed on to a labeled topic.

    It has no value to name its input in, yet readers must know which labels came before it.
    """
    source = Source.at(record.topic, record.position)
    headers = [(_SOURCE_HEADER, msgspec.json.encode(source))]
    can_readers_tell_ids = list(tombstone.ids) == ids_without_mapping(key)
    if not can_readers_tell_ids:
        headers.append((_IDS_HEADER, msgspec.json.encode(tombstone.ids)))
    return headers


def tombstone_position(tombstone: Record) -> Position:
    """Return the position of the input behind a tombstone on a labeled topic."""
    try:
        source = msgspec.json.decode(_header(tombstone, _SOURCE_HEADER), type=Source)
        return source.position()
    except ValueError:
        return Position(tombstone.timestamp, NO_PARTITION, 0)


def tombstone_ids(tombstone: Record) -> list[str]:
    """Return the ids that a tombstone on a labeled topic erases."""
    with suppress(ValueError):
        return msgspec.json.decode(_header(tombstone, _IDS_HEADER), type=list[str])
    if not tombstone.key:
        return []
    return ids_without_mapping(tombstone.key)


def _header(record: Record, name: str) -> bytes:
    return dict(record.headers).get(name) or b""


def _tombstone_of_key(decoder: EventDecoder, key: bytes | None) -> Tombstone | BadRecordError:
    if not key:
        return BadRecordError("empty", "the record has neither a key nor a value")
    try:
        return Tombstone(decoder.ids_of_key(key))
    except BadRecordError as error:
        if len(key) not in _JAVA_INTEGER_SIZES:
            return BadRecordError("bad_key", f"the tombstone's key cannot be read: {error}")
        # A binary number starts with a zero byte, as a schema registry's frame does.
        number = int.from_bytes(key)
        return Tombstone((str(number), id_of_key(key)))


def _tombstone_of_deletion(deletion: Deletion) -> Tombstone | BadRecordError:
    if not deletion.id:
        return BadRecordError("bad_key", "the record is a deletion, but neither it nor its key holds an id")
    return Tombstone((deletion.id,))
