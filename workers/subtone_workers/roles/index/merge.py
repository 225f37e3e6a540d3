"""Works out a document's new source from its old one. The user's values stay the bytes that they were."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from subtone_schemas.position import UNKNOWN_TOPIC, Position
from subtone_workers.core.records.order import Version, after_erasures, latest_per_log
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
    labels: list[str] | msgspec.UnsetType = msgspec.UNSET
    tier: str | msgspec.UnsetType = msgspec.UNSET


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
        old_entries = _decode_our_field(fields.get(field, b"null")) or {}
    except msgspec.ValidationError:
        raise ForeignFieldError from None

    entries = dict(old_entries)
    changed_by = [_apply(entries, update) for update in updates]
    if entries == old_entries:
        return Merged(source=None, our_field=None, changed_by=[False] * len(updates))
    if not entries:
        del fields[field]
        return Merged(_encode(fields), our_field=None, changed_by=changed_by)
    our_field = _encode(dict(sorted(entries.items())))
    fields[field] = msgspec.Raw(our_field)
    return Merged(_encode(fields), our_field, changed_by)


def _apply(entries: RawFields, update: Update) -> bool:
    """Change the entries, of which our field has one for each task. Say whether that made a difference."""
    if update.tasks is None:
        return _erase(entries, update.position)
    if update.recheck == "labeled_document" and not entries:
        return False
    is_changed = False
    for task, label in update.tasks.items():
        is_changed |= _set_label(entries, task, Version(update.position, label), is_recheck=bool(update.recheck))
    return is_changed


def _set_label(entries: RawFields, task: str, version: Version[Label], *, is_recheck: bool) -> bool:
    old_versions = _decode_entry(entries.get(task))
    new_versions = latest_per_log([*old_versions, version])
    # Of two at one position the last to arrive wins, and what is rechecked came before what is there now.
    if is_recheck and _positions(new_versions) == _positions(old_versions):
        return False
    if new_versions == old_versions:
        return False
    entries[task] = _encode_entry(new_versions)
    return True


def _erase(entries: RawFields, erasure: Position) -> bool:
    is_changed = False
    for task in list(entries):
        old_versions = _decode_entry(entries[task])
        kept_versions = after_erasures(old_versions, [erasure])
        if kept_versions == old_versions:
            continue
        is_changed = True
        if kept_versions:
            entries[task] = _encode_entry(kept_versions)
        else:
            del entries[task]
    return is_changed


def _positions(versions: Sequence[Version[Label]]) -> list[Position]:
    return [version.position for version in versions]


def _decode_entry(entry: msgspec.Raw | None) -> list[Version[Label]]:
    """Return a task's versions, with the latest last. An entry that no indexer wrote has none."""
    if entry is None:
        return []
    try:
        latest = _decode_label(entry)
    except msgspec.ValidationError:
        return []
    versions = []
    for stored in (*latest.version.contenders, latest):
        at = stored.version
        position = Position(at.timestamp, at.partition, at.offset, at.labeled_at, at.topic_id)
        label = Label(stored.label, stored.scores, stored.abstained, stored.model, stored.labels, stored.tier)
        versions.append(Version(position, label))
    return versions


def _encode_entry(versions: Sequence[Version[Label]]) -> msgspec.Raw:
    stored_labels = []
    for position, label in versions:
        at = _StoredVersion(*position)
        stored = _StoredLabel(label.label, label.scores, label.abstained, label.model, at, label.labels, label.tier)
        stored_labels.append(stored)
    latest = stored_labels.pop()
    latest.version.contenders = stored_labels
    return msgspec.Raw(_encode(latest))
