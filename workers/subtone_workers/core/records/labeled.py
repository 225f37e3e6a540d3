"""Finds the labeled event in a record of a kind's output."""

from collections.abc import Sequence

from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.records.record import Record
from subtone_workers.core.records.tombstones import TOMBSTONE_HEADERS

LABELED_HEADER = "subtone.labeled"
"""Holds the labeled event where the value is the user's own event.

So a reader needs neither the mapping nor the field's name, and a topic may hold both sorts of output.
"""
OUTPUT_HEADERS = (LABELED_HEADER, *TOMBSTONE_HEADERS)
"""Those without which an output cannot be read."""


def labeled_of(record: Record) -> LabeledEvent:
    """Read a record that is no tombstone, be it plain or enriched."""
    return decode_labeled(labeled_json(record.value, record.headers))


def labeled_json(value: bytes | None, headers: Sequence[tuple[str, bytes]]) -> bytes | None:
    if not headers:
        return value
    return dict(headers).get(LABELED_HEADER) or value
