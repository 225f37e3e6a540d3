"""Decodes the records that are not raw events: feedback and labeled events."""

from collections.abc import Mapping
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Feedback
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.labels import SEVERAL_LABELS, label_of, labels_of
from subtone_workers.core.decoding.parsing import parse_json
from subtone_workers.core.decoding.readers import read_id, read_name

_LONGEST_PATH = 80
_decode_labeled = msgspec.json.Decoder(LabeledEvent).decode


def decode_feedback(record: object) -> Feedback:
    """Read JSON bytes, or a record that is already parsed, for either sort of task.

    A list of one label also fills `label`, which single-label tasks read.
    """
    fields = parse_json(record) if isinstance(record, bytes) else record
    if not isinstance(fields, dict):
        fields = {}
    record_id = read_id(fields.get("id"))
    task = read_name(fields.get("task"))
    try:
        label = _single_label(fields)
        labels = _listed_labels(fields, label)
    except BadRecordError as error:
        raise BadRecordError("bad_feedback", str(error)) from None
    has_answer = label is not None or labels is not None
    if not (record_id and task and has_answer):
        detail = "feedback needs an `id`, a `task`, and a `label` or a list of `labels` that was not rejected"
        raise BadRecordError("bad_feedback", detail)
    return Feedback(record_id, task, label, labels)


def _single_label(fields: Mapping[str, Any]) -> str | None:
    try:
        return label_of(fields)
    except BadRecordError as error:
        if error.reason == SEVERAL_LABELS:
            return None
        raise


def _listed_labels(fields: Mapping[str, Any], label: str | None) -> list[str] | None:
    """Return None for a record that gives one label and no list."""
    # Feedback may be a copy of the labeled event, whose `labels` is an object with the model's results.
    # In Avro and Protobuf, a list that was not set is empty.
    has_list = isinstance(fields.get("labels"), list) and fields["labels"]
    if label is not None and not has_list:
        return None
    labels = labels_of(fields)
    if labels is None:
        return None
    # An empty list under `label` is a missing label, and does not say that none applies.
    if not labels and labels_of({**fields, "label": None}) is None:
        return None
    return list(dict.fromkeys(labels))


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
