"""Turns one record, as bytes or as a mapping, into an event."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

from subtone_schemas.errors import BadRecordError, Deletion
from subtone_schemas.events import Event, Post, Span
from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.aliases import find_long_text
from subtone_workers.core.decoding.debezium import read_change
from subtone_workers.core.decoding.envelopes import (
    ENVELOPE_FIELDS,
    Change,
    change_in,
    is_change_event,
    is_marked_deleted,
)
from subtone_workers.core.decoding.field_reader import FieldReader, has_standard_layout
from subtone_workers.core.decoding.fields import REPLACEMENT_CHARACTER, content_id, find
from subtone_workers.core.decoding.framing import ID_MARK, Unframe, is_framed
from subtone_workers.core.decoding.keys import FieldChoice, IdField, KeyIds, id_of_key, read_key_text, read_key_value
from subtone_workers.core.decoding.mapped_shortcut import MappedShortcut, has_plain_names
from subtone_workers.core.decoding.nulls import is_null_marker
from subtone_workers.core.decoding.parsing import is_utf8, not_utf8, parse_json, too_large
from subtone_workers.core.decoding.paths import RecordPaths
from subtone_workers.core.decoding.readers import read_id
from subtone_workers.core.decoding.shortcut import MAX_ID_CHARACTERS, MAX_RECORD_BYTES, Shortcut

MAX_CLAIMS = 1000

Decoded = tuple[Event, dict[str, Any] | None]
"""An event, and the user's own fields that travel with it. It is a bare tuple because one is made for each event.

Nothing else that a record can become, such as an error or a tombstone, is a tuple. So `type(record) is tuple` means
"is an event", and code that runs for each event writes that test inline, which is quicker than a call.
"""


class EventDecoder:
    """Decodes the records of one kind. A record that cannot become an event raises `BadRecordError`."""

    def __init__(self, kind: Kind, unframe: Unframe | None = None) -> None:
        self.kind = kind
        self.paths = RecordPaths.of(kind)
        self.text_paths = kind.text_paths
        self.fields = FieldReader(kind)
        self.dropped: Counter[str] = self.fields.dropped
        """By field of the event, how many records held a value that was not used."""
        self.unframe = unframe

        self._event_type = kind.event_type
        self._id_field = IdField(name=self.paths.id.rpartition(".")[2], is_mapped="id" in kind.mapped_fields)
        self._shortcut: Shortcut | MappedShortcut | None = None
        if has_standard_layout(kind):
            self._shortcut = Shortcut(kind)
        elif not kind.envelope and has_plain_names(kind, self.fields):
            self._shortcut = MappedShortcut(kind, self.fields)

    def copy_without_counts(self) -> "EventDecoder":
        """Return a decoder like this one that has counted nothing yet."""
        return EventDecoder(self.kind, self.unframe)

    def decode(self, record: Any, key: bytes | None = None) -> Decoded:
        """Decode JSON bytes, bytes that a schema registry framed, or a mapping.

        A delete raises `Deletion`, which is a `BadRecordError`, because it holds nothing to label. A caller that cannot
        erase then reports it as any other such record, and `decode_records` turns it into a tombstone.
        """
        if type(record) is not bytes:
            return self._decode_parsed(record, key)
        if len(record) > MAX_RECORD_BYTES:
            raise too_large()
        if record.startswith(ID_MARK):
            return self.decode(self._unframed(record), key)

        event, carried = self._decode_parsed(parse_json(record), key)
        # A stray byte in another field is no reason to refuse the text.
        may_be_damaged = REPLACEMENT_CHARACTER in f"{event.id}{event.title}{event.body}"
        if may_be_damaged and not is_utf8(record):
            raise not_utf8()
        return event, carried

    def decode_or_error(self, record: Any, key: bytes | None = None) -> Decoded | BadRecordError:
        """Decode, and return the error of a bad record in place of raising it."""
        if isinstance(record, BadRecordError):
            return record
        try:
            return self.decode(record, key)
        except BadRecordError as error:
            return error.with_traceback(None)

    def decode_batch(
        self, records: Iterable[Any], keys: Iterable[bytes | None] = repeat(None)
    ) -> list[Decoded | BadRecordError]:
        """As `decode_or_error` for each, with a shortcut for the records that are already as we would write them."""
        if self._shortcut is None:
            return list(map(self.decode_or_error, records, keys))
        return self._shortcut.decode_all(records, keys, self.decode_or_error)

    def likeliest_id(self, key: bytes) -> str:
        """Return the id of the record that a Kafka key names, be the key plain text, JSON or framed by a registry."""
        return self.ids_of_key(key)[0]

    def ids_of_key(self, key: bytes) -> tuple[str, ...]:
        """Return every id that a tombstone's key can mean, the likeliest first.

        A key that a schema registry framed may raise `BadRecordError` or `TryAgainError`.
        """
        if self.kind.id_from_key:
            key_ids = self._read_key(key, self._id_field.choose_likeliest)
        else:
            key_ids = self._read_key(key, self._id_field.choose_certain)
            if key_ids.lacks_id_field:
                self.fields.drop_key()
        return tuple(dict.fromkeys(key_ids.ids))

    def _read_key(self, key: bytes, choose_field: FieldChoice) -> KeyIds:
        content: Any = key
        if is_framed(key):
            content = self._unframed(key)

        if isinstance(content, bytes):
            key_ids = read_key_text(id_of_key(content), choose_field)
        else:
            key_ids = read_key_value(content, choose_field)
        if not key_ids.ids:
            raise BadRecordError("bad_key", "the key holds no id")
        return key_ids

    def _unframed(self, framed: bytes) -> Any:
        if self.unframe is None:
            raise BadRecordError("not_json", "the record looks framed by a schema registry; set registry.url")
        return self.unframe(framed)

    def _decode_parsed(self, record: Any, key: bytes | None) -> Decoded:
        if not isinstance(record, Mapping):
            raise BadRecordError("not_an_object", f"the record is {_described(record)}, not a JSON object")
        try:
            change = self._unwrap(record)
            if change is None:
                row = record
                values = self.fields.read(row, is_unwrapped=False, is_change=is_change_event(record))
            elif change.is_deletion:
                raise Deletion(self._id_of_change(change, key))
            else:
                row = change.row
                is_change = change.is_keyed or is_change_event(record)
                values = self.fields.read(row, is_unwrapped=True, is_change=is_change)
                if change.is_keyed:
                    values["id"] = self._id_of_change(change, key)

            event = self._event_type(**values)
            self._check_and_identify(event, row, key)
            return event, self.fields.carried(record, row)
        except RecursionError:
            raise BadRecordError("too_deep", "the record is nested too deeply") from None

    def _unwrap(self, record: Mapping[str, Any]) -> Change | None:
        """Return what the record's envelope holds, or None if the record is to be read as it is."""
        if self.kind.envelope:
            return read_change(record)
        if ENVELOPE_FIELDS.isdisjoint(record):
            # The usual record: it has none of an envelope's fields.
            return None
        if is_marked_deleted(record):
            return Change(record, is_deletion=True)

        change = change_in(record)
        if change is None:
            # A field only shares its name with one of an envelope's.
            return None
        is_text_at_mapped_path = any(find(record, path) for path in self.paths.text)
        if not is_text_at_mapped_path:
            return change
        # The text is where the mapping says, so only a flattened row inside a wrapper can still be a deletion.
        if change.is_deletion and is_marked_deleted(change.row):
            return change
        # It looks like an envelope, but the mapping already reaches the text, and unwrapping would break its paths.
        return None

    def _id_of_change(self, change: Change, key: bytes | None) -> str:
        id_in_row = read_id(find(change.row, self.fields.row_paths["id"]))
        if key and (self.kind.id_from_key or not id_in_row):
            return self.likeliest_id(key)
        if id_in_row:
            return id_in_row
        mongodb_id = read_id(change.row.get("_id"))
        return mongodb_id or ""

    def _check_and_identify(self, event: Event, row: Mapping[str, Any], key: bytes | None) -> None:
        """Refuse an event that cannot be labeled, and settle the id of one that can."""
        has_title = event.title and not event.title.isspace()
        has_body = event.body and not event.body.isspace()
        if not has_title and not has_body:
            raise BadRecordError("no_text", self._why_no_text(row))
        if isinstance(event, Post) and event.claims:
            _check_claims(event.claims, len(event.body or ""))

        if key and self.kind.id_from_key:
            event.id = self.likeliest_id(key)
        if not event.id:
            event.id = content_id(event)
        elif len(event.id) > MAX_ID_CHARACTERS:
            raise BadRecordError("too_large", f"the id is over the limit of {MAX_ID_CHARACTERS} characters")

    def _why_no_text(self, row: Mapping[str, Any]) -> str:
        """Point to the settings only where the text may stand in another field."""
        blank_paths = [path for path in self.paths.text if _is_blank_in(row, path)]
        if blank_paths and not find_long_text(row, used_names=()):
            return "the text is blank in " + " and ".join(f"`{path}`" for path in blank_paths)
        return f"no text in {self.paths.quoted_text_paths}; {self.paths.advice.no_text}"


def _is_blank_in(row: Mapping[str, Any], path: str) -> bool:
    value = find(row, path)
    if value is None:
        return path in row
    return isinstance(value, str) and (not value.strip() or is_null_marker(value))


def _check_claims(claims: Sequence[Span], body_length: int) -> None:
    if len(claims) > MAX_CLAIMS:
        raise BadRecordError("too_large", f"a post may have {MAX_CLAIMS:,} claims")
    for start, end in claims:
        if not start < end <= body_length:
            detail = f"each claim must start before its end, within the body's {body_length:,} characters"
            raise BadRecordError("bad_claims", detail)


def _described(value: object) -> str:
    if value is None:
        return "null"
    names = {str: "string", int: "number", float: "number", bool: "boolean"}
    return f"a {names.get(type(value), type(value).__name__)}"
