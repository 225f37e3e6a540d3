"""Works out a document's new source from its old one. The user's values stay the bytes that they were."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from subtone_schemas.position import UNKNOWN_TOPIC, Position
from subtone_workers.core.records.order import Version, contenders, survivors
from subtone_workers.roles.index.updates import Label, Update

RawFields = dict[str, msgspec.Raw]


class _StoredVersion(msgspec.Struct, omit_defaults=True, gc=False):
    timestamp: int
    partition: int
    offset: int
    labeled_at: str
    topic_id: str = UNKNOWN_TOPIC
    contenders: "list[_StoredLabel]" = []
    """The last labels of other partitions and topics. One that arrives late can yet prove them to be the latest."""


class _StoredLabel(msgspec.Struct, gc=False):
    label: str | None
    scores: dict[str, float] | None
    abstained: str | None
    model: str
    version: _StoredVersion


class Merged(NamedTuple):
    source: bytes | None
    """The whole document, or None if it is right as it is."""
    our_field: bytes | None
    """None if the document is to have no such field."""
    changed_by: list[bool]
    """Whether each update made a difference."""


class ForeignFieldError(Exception):
    """The document holds something else than labels under our field's name."""


_encode = msgspec.json.Encoder().encode
_decode_fields = msgspec.json.Decoder(RawFields).decode
_decode_our_field = msgspec.json.Decoder(RawFields | None).decode
_decode_label = msgspec.json.Decoder(_StoredLabel).decode


def merge(source: bytes | msgspec.Raw, field: str, updates: Sequence[Update]) -> Merged:
    """Apply one document's updates in turn."""
    fields = _decode_fields(source)
    try:
        tasks = _decode_our_field(fields.get(field, b"null")) or {}
    except msgspec.ValidationError:
        raise ForeignFieldError from None
    before = dict(tasks)
    changed_by = []
    for update in updates:
        if update.tasks is None:
            changed_by.append(_erase(tasks, update.position))
        elif update.recheck == "labeled_document" and not tasks:
            changed_by.append(False)
        else:
            changed_by.append(_set_labels(tasks, update))
    if tasks == before:
        return Merged(None, None, [False] * len(updates))
    if not tasks:
        del fields[field]
        return Merged(_encode(fields), None, changed_by)
    our_field = _encode(dict(sorted(tasks.items())))
    fields[field] = msgspec.Raw(our_field)
    return Merged(_encode(fields), our_field, changed_by)


def _set_labels(tasks: RawFields, update: Update) -> bool:
    is_changed = False
    for task, label in (update.tasks or {}).items():
        stored = _versions(tasks.get(task))
        latest = contenders([*stored, Version(update.position, label)])
        # Of two at one position the last to arrive wins, and what is rechecked came before what is there now.
        if update.recheck and _positions(latest) == _positions(stored):
            continue
        if latest != stored:
            tasks[task] = _stored(latest)
            is_changed = True
    return is_changed


def _erase(tasks: RawFields, erasure: Position) -> bool:
    is_changed = False
    for task in list(tasks):
        stored = _versions(tasks[task])
        kept = survivors(stored, [erasure])
        if kept == stored:
            continue
        is_changed = True
        if kept:
            tasks[task] = _stored(kept)
        else:
            del tasks[task]
    return is_changed


def _positions(versions: Sequence[Version[Label]]) -> list[Position]:
    return [version.position for version in versions]


def _versions(entry: msgspec.Raw | None) -> list[Version[Label]]:
    """Read a task's entry. One that no indexer wrote has no versions."""
    if entry is None:
        return []
    try:
        latest = _decode_label(entry)
    except msgspec.ValidationError:
        return []
    versions = []
    for each in (*latest.version.contenders, latest):
        at = each.version
        position = Position(at.timestamp, at.partition, at.offset, at.labeled_at, at.topic_id)
        versions.append(Version(position, Label(each.label, each.scores, each.abstained, each.model)))
    return versions


def _stored(versions: Sequence[Version[Label]]) -> msgspec.Raw:
    labels = []
    for position, label in versions:
        labels.append(_StoredLabel(label.label, label.scores, label.abstained, label.model, _StoredVersion(*position)))
    latest = labels.pop()
    latest.version.contenders = labels
    return msgspec.Raw(_encode(latest))
