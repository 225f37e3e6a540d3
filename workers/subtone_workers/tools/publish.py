"""Turns a file's records into Kafka records."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.fields import writable
from subtone_workers.core.records.record import Outgoing
from subtone_workers.runtime.files.reading import read_batches

_LARGEST_VALUE = 2**20 - 4096


def records_of(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Outgoing | BadRecordError]]:
    """Yield each record as JSON, with all its fields, keyed by its id."""
    for batch in read_batches(path, decoder):
        for position, record, decoded in zip(batch.positions, batch.records, batch.decoded, strict=True):
            yield position, decoded if isinstance(decoded, BadRecordError) else _outgoing(decoded[0].id, record)


def _outgoing(record_id: str, record: Any) -> Outgoing | BadRecordError:
    value = record if isinstance(record, bytes) else msgspec.json.encode(writable(record))
    if len(value) > _LARGEST_VALUE:
        return BadRecordError("too_large", "the record is over a broker's default limit of 1 MiB")
    return record_id.encode(), value, []
