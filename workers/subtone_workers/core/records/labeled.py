"""Finds the labeled event in a record of a kind's output."""

from collections.abc import Sequence

from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.records.record import Record

LABELED_HEADER = "subtone.labeled"
"""Holds the labeled event where the value is the user's own event.

So a reader needs neither the mapping nor the field's name, and a topic may hold both sorts of output.
"""


def labeled_of(record: Record) -> LabeledEvent:
    """Read a record that is no tombstone, be it plain or enriched."""
    return decode_labeled(labeled_json(record.value, record.headers))


def labeled_json(value: bytes | None, headers: Sequence[tuple[str, bytes]]) -> bytes | None:
    if not headers:
        return value
    return dict(headers).get(LABELED_HEADER) or value
