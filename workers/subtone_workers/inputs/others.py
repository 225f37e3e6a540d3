"""Decodes the records that are not raw events: feedback and labeled events."""

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Feedback
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.inputs.decoder import parse_json
from subtone_workers.inputs.fields import read_id, read_label, read_name

_decode_labeled = msgspec.json.Decoder(LabeledEvent).decode


def decode_feedback(raw: bytes) -> Feedback:
    record = parse_json(raw)
    fields = record if isinstance(record, dict) else {}
    record_id, task, label = read_id(fields.get("id")), read_name(fields.get("task")), read_label(fields.get("label"))
    if not (record_id and task and label):
        raise BadRecordError("bad_feedback", "feedback needs an `id`, a `task` and a `label`")
    return Feedback(record_id, task, label)


def decode_labeled(raw: bytes) -> LabeledEvent:
    try:
        return _decode_labeled(raw)
    except (ValueError, RecursionError):
        raise BadRecordError("bad_labeled_event", "the record is not a labeled event") from None
