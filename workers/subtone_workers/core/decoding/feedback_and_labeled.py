"""Decodes the records that are not raw events: feedback and labeled events."""

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Feedback
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.labels import label_of
from subtone_workers.core.decoding.parsing import parse_json
from subtone_workers.core.decoding.readers import read_id, read_name

_LONGEST_PATH = 80
_decode_labeled = msgspec.json.Decoder(LabeledEvent).decode


def decode_feedback(raw: bytes) -> Feedback:
    fields = parse_json(raw)
    if not isinstance(fields, dict):
        fields = {}
    record_id = read_id(fields.get("id"))
    task = read_name(fields.get("task"))
    try:
        label = label_of(fields)
    except BadRecordError as error:
        raise BadRecordError("bad_feedback", str(error)) from None
    if not (record_id and task and label):
        raise BadRecordError("bad_feedback", "feedback needs an `id`, a `task` and a `label` that was not rejected")
    return Feedback(record_id, task, label)


def decode_labeled(record: object) -> LabeledEvent:
    """Read JSON bytes, or a record that is already parsed."""
    try:
        if isinstance(record, bytes):
            return _decode_labeled(record)
        return msgspec.convert(record, LabeledEvent)
    except (ValueError, RecursionError) as error:
        detail = "the record is not a labeled event"
        # Only the path is quoted, since the rest of the message may hold the record's text.
        _, _, path = str(error).partition(" - at ")
        if path:
            detail += f"; see {path[:_LONGEST_PATH]}"
        raise BadRecordError("bad_labeled_event", detail) from None
