"""Turns a file's records into Kafka records."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_workers.inputs.decoder import EventDecoder
from subtone_workers.inputs.fields import writable
from subtone_workers.inputs.files import read_records
from subtone_workers.streaming.dead_letters import Outgoing

_LARGEST_VALUE = 2**20 - 4096


def records_of(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Outgoing | BadRecordError]]:
    """Yield each record as JSON, with all its fields, keyed by its id."""
    for position, record in read_records(path, decoder):
        decoded = decoder.attempt(record)
        if isinstance(decoded, BadRecordError):
            yield position, decoded
            continue
        value = record if isinstance(record, bytes) else msgspec.json.encode(writable(record))
        if len(value) > _LARGEST_VALUE:
            yield position, BadRecordError("too_large", "the record is over a broker's default limit of 1 MiB")
        else:
            yield position, (decoded[0].id.encode(), value, [])
