"""Turns a file's records into Kafka records, and publishes them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.fields import to_json_safe
from subtone_workers.core.records.record import Outgoing
from subtone_workers.runtime.files.reading import read_batches
from subtone_workers.runtime.kafka.publisher import publisher

# A broker's default limit, less room for the key and the batch's header.
_MAX_VALUE_BYTES = 2**20 - 4096


class Published(NamedTuple):
    topic: str
    records: int


def publish_file(settings: Settings, path: Path, kind: Kind, report_bad: Callable[[str, Exception], None]) -> Published:
    """Send the file's good records to the kind's first topic, and wait until Kafka has confirmed them."""
    topic = kind.topics[0]
    sent = 0
    # Like any producer of the user's, it follows the broker's rule on missing topics.
    with publisher(settings, may_create_topics=True) as sender:
        for position, record in records_of(path, EventDecoder(kind)):
            if isinstance(record, BadRecordError):
                report_bad(position, record)
            else:
                sender.send(topic, record)
                sent += 1
    return Published(topic, sent)


def records_of(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Outgoing | BadRecordError]]:
    """Yield each record's position, and the record as JSON with all its fields, keyed by its id."""
    for batch in read_batches(path, decoder):
        for position, record, decoded in zip(batch.positions, batch.records, batch.decoded, strict=True):
            if isinstance(decoded, BadRecordError):
                yield position, decoded
            else:
                event, _ = decoded
                yield position, _outgoing(event.id, record)


def json_value(record: Any) -> bytes:
    """Return a line of JSON as it stands, and any other record of a file as JSON."""
    if isinstance(record, bytes):
        return record
    return msgspec.json.encode(to_json_safe(record))


def _outgoing(record_id: str, record: Any) -> Outgoing | BadRecordError:
    value = json_value(record)
    if len(value) > _MAX_VALUE_BYTES:
        return BadRecordError("too_large", "the record is over a broker's default limit of 1 MiB")
    return record_id.encode(), value, []
