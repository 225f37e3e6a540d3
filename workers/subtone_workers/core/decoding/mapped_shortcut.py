"""The shortcut for kinds with only an id, texts, `time` and `by`, under top-level names of the user's choosing."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from subtone_schemas.events import GROUPING_FIELDS, Event
from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.aliases import is_alias
from subtone_workers.core.decoding.dates import read_date
from subtone_workers.core.decoding.envelopes import ENVELOPE_FIELDS
from subtone_workers.core.decoding.field_reader import PARAGRAPH_BREAK, FieldReader
from subtone_workers.core.decoding.fields import REPLACEMENT_CHARACTER, content_id
from subtone_workers.core.decoding.shortcut import (
    DECODING_ERRORS,
    MAX_ID_CHARACTERS,
    MAX_RECORD_BYTES,
    NO_VALUES,
    LenientWay,
    check_as_json_would,
    decode_field_names,
    is_plain_name,
    is_plain_text,
)

_DELETION_MARKS = sorted(ENVELOPE_FIELDS - {"payload", "after"})
"""Without one of these, a record whose text is at its path is read as it is."""
_ABSENT = (None, "")
_OPTIONAL_ATTRIBUTES = frozenset(("title", "second_title", "second_body", *GROUPING_FIELDS))
"""A row of a kind that lacks one of these has it as None."""
_READABLE_FIELDS = frozenset((*Event.__struct_fields__, *GROUPING_FIELDS))
_MAY_BE_NUMBERS = ("id", *GROUPING_FIELDS)
_UNFIT_FOR_A_NAME = frozenset('.\\"')


def has_plain_names(kind: Kind, fields: FieldReader) -> bool:
    """Tell whether `MappedShortcut` can read a kind."""
    if not _READABLE_FIELDS.issuperset(kind.paths) or kind.carry or kind.id_from_key:
        return False
    # Where a missing text is looked for under other names, the other fields of a record matter.
    if set(fields.guessable_fields) - {"id"}:
        return False
    names = [*kind.paths.values(), *kind.more_body_paths, *kind.second_names.values()]
    are_plain = all(name.isprintable() and _UNFIT_FOR_A_NAME.isdisjoint(name) for name in names)
    return are_plain and len(set(names)) == len(names) and ENVELOPE_FIELDS.isdisjoint(names)


class MappedShortcut:
    """Gives what the lenient way would give, and hands it every record about which there is any doubt."""

    def __init__(self, kind: Kind, fields: FieldReader) -> None:
        self._type = kind.event_type
        self._is_grouped = bool(kind.time or kind.by)
        self._fields = fields
        self._may_have_id_elsewhere = "id" in fields.guessable_fields
        self._attribute_by_path = {path: field for field, path in kind.paths.items()}
        self._further_texts = [f"text_{number}" for number in range(len(kind.more_body_paths))]
        self._attribute_by_path.update(zip(kind.more_body_paths, self._further_texts, strict=True))
        for field, name in kind.second_names.items():
            self._attribute_by_path[name] = f"second_{field}"

        columns: list[Any] = []
        for path, attribute in self._attribute_by_path.items():
            value_type = str | int | None if attribute in _MAY_BE_NUMBERS else str | None
            columns.append((attribute, value_type, msgspec.field(default=None, name=path)))
        for number, mark in enumerate(_DELETION_MARKS):
            columns.append((f"mark_{number}", None, msgspec.field(default=None, name=mark)))
        constants = dict.fromkeys(_OPTIONAL_ATTRIBUTES.difference(self._attribute_by_path.values()))
        self._row_type: Any = msgspec.defstruct("Row", columns, namespace=constants, omit_defaults=True, gc=False)
        self._decode = msgspec.json.Decoder(self._row_type).decode

    def decode_all(self, records: Iterable[Any], keys: Iterable[bytes | None], lenient_way: LenientWay) -> list[Any]:
        decoded: list[Any] = []
        rows_taken = []
        for record, key in zip(records, keys):  # noqa: B905
            row = self._read_row(record)
            event = self._event_of(row, record)
            if event is None:
                decoded.append(lenient_way(record, key))
            else:
                decoded.append((event, None))
                rows_taken.append(row)
        self._note_paths_found(rows_taken)
        return decoded

    def _read_row(self, record: Any) -> Any:
        """Return an empty row if the record cannot be read, or a value is not of its usual type."""
        try:
            if type(record) is bytes and len(record) <= MAX_RECORD_BYTES:
                return self._decode(record)
            if type(record) is dict:
                row = msgspec.convert(record, self._row_type)
                check_as_json_would(row)
                return row
        except (*DECODING_ERRORS, OverflowError):
            pass
        return self._row_type()

    def _event_of(self, row: Any, record: Any) -> Event | None:
        title = row.title or row.second_title or None
        body = row.body
        if not body:
            # The row keeps it, so that the body counts as found.
            body = row.body = row.second_body or None
        if title and not _is_plain(title):
            return None
        # This is `_is_plain`, without a call for each record.
        if body and (REPLACEMENT_CHARACTER in body or not is_plain_text(body)):
            return None
        if self._further_texts:
            further_texts = list(filter(None, [getattr(row, name) for name in self._further_texts]))
            if not all(map(_is_plain, further_texts)):
                return None
            body = PARAGRAPH_BREAK.join(filter(None, [body, *further_texts])) or None
        if not title and not body:
            return None

        if row.id in _ABSENT:
            if self._may_have_id_elsewhere and self._has_alias(record):
                return None
            event_id = ""
        else:
            event_id = str(row.id)
            if len(event_id) > MAX_ID_CHARACTERS or event_id in NO_VALUES or REPLACEMENT_CHARACTER in event_id:
                return None
        event = self._type(id=event_id, title=title, body=body)
        if self._is_grouped and not _add_time_and_group(event, row):
            return None
        if not event_id:
            event.id = content_id(event)
        return event

    def _has_alias(self, record: bytes | dict[str, Any]) -> bool:
        try:
            names = decode_field_names(record) if isinstance(record, bytes) else record
        except DECODING_ERRORS:
            return True
        return any(map(is_alias, names.keys() - self._attribute_by_path.keys()))

    def _note_paths_found(self, rows: Sequence[Any]) -> None:
        for path in self._fields.paths_never_found():
            values = map(attrgetter(self._attribute_by_path[path]), rows)
            if any(value not in _ABSENT for value in values):
                self._fields.note_found(path)


def _add_time_and_group(event: Any, row: Any) -> bool:
    """Return False if the record must go the lenient way, which counts what it cannot read."""
    if row.time not in _ABSENT:
        event.time = read_date(row.time)
        if event.time is None:
            return False
    if row.by not in _ABSENT:
        event.by = str(row.by)
    return is_plain_name(event.by)


def _is_plain(text: str) -> bool:
    """The lenient way checks the bytes of a record that has a replacement character."""
    return REPLACEMENT_CHARACTER not in text and is_plain_text(text)
