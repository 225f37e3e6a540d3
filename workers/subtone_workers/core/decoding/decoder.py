"""Turns one record, as bytes or as a mapping, into an event."""

import codecs
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError, Deletion
from subtone_schemas.events import Event, Post, Span
from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.envelopes import (
    ENVELOPE_FIELDS,
    Change,
    change_in,
    is_change_event,
    is_marked_deleted,
)
from subtone_workers.core.decoding.fields import content_id, find, read_id
from subtone_workers.core.decoding.keys import FieldChoice, IdField, KeyIds, read_key_text, read_key_value
from subtone_workers.core.decoding.keys import id_of_key as id_of_key
from subtone_workers.core.decoding.mapping import FieldReader
from subtone_workers.core.decoding.shortcut import MAX_ID_CHARACTERS, Shortcut
from subtone_workers.core.decoding.shortcut import MAX_RECORD_BYTES as MAX_RECORD_BYTES

MAX_CLAIMS = 1000
REGISTRY_MARK = b"\0"

Decoded = tuple[Event, dict[str, Any] | None]
"""An event, and the user's own fields that travel with it."""
Unframe = Callable[[bytes], Any]
"""Reads a schema registry's framing, and returns the record as JSON bytes or as a mapping."""


def too_large() -> BadRecordError:
    return BadRecordError("too_large", f"the record is over the limit of {MAX_RECORD_BYTES // 2**20} MiB")


def not_utf8() -> BadRecordError:
    return BadRecordError("not_utf8", "the text is not UTF-8; save or send it as UTF-8")


def parse_json(raw: bytes) -> Any:
    """Parse JSON as producers really write it: perhaps with a BOM, NaN, half an emoji or a raw tab in a string."""
    try:
        try:
            return msgspec.json.decode(raw)
        except ValueError:
            return json.loads(raw.decode("utf-8-sig", "replace"), strict=False)
    except RecursionError:
        raise BadRecordError("too_deep", "the JSON is nested too deeply") from None
    except ValueError as error:
        if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise not_utf8() from None
        where = f": {error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else ""
        raise BadRecordError("not_json", f"the record is not valid JSON{where}") from None


def _check_claims(claims: Sequence[Span], length: int) -> None:
    if len(claims) > MAX_CLAIMS:
        raise BadRecordError("too_large", f"a post may have {MAX_CLAIMS:,} claims")
    if not all(start < end <= length for start, end in claims):
        raise BadRecordError(
            "bad_claims", f"each claim must start before its end, within the body's {length:,} characters"
        )


class EventDecoder:
    """Decodes the records of one kind. A record that cannot become an event raises `BadRecordError`."""

    def __init__(self, kind: Kind, unframe: Unframe | None = None) -> None:
        self.kind = kind
        self._unframe = unframe
        self._type = kind.event_type
        self._is_quick = kind.has_title and not (
            kind.mapped_fields or kind.more_body_paths or kind.carry or kind.id_from_key
        )
        self._shortcut = Shortcut(kind)
        self.text_paths = kind.text_paths
        self.fields = FieldReader(kind)
        self._id_field = IdField(self.fields.paths["id"].rpartition(".")[2], is_mapped="id" in kind.mapped_fields)
        self.dropped: Counter[str] = self.fields.dropped
        """By field of the event, how many records held a value that was not used."""

    def fresh(self) -> "EventDecoder":
        """Return a decoder like this one that has counted nothing yet."""
        return EventDecoder(self.kind, self._unframe)

    @property
    def all_paths(self) -> list[str]:
        """The id's path comes first."""
        return [*self.fields.paths.values(), *self.kind.more_body_paths, *self.kind.carry]

    def id_of_key(self, key: bytes) -> str:
        """Return the id of the record that a Kafka key names."""
        return self.ids_of_key(key)[0]

    def ids_of_key(self, key: bytes) -> tuple[str, ...]:
        """Return every id that a tombstone's key can mean, the likeliest first.

        A key that a schema registry framed may raise `BadRecordError` or `TryAgainError`.
        """
        is_key_the_id = self.kind.id_from_key
        found = self._read_key(key, self._id_field.likeliest if is_key_the_id else self._id_field.certain)
        if found.lacks_id_field and not is_key_the_id:
            self.fields.drop_key()
        return tuple(dict.fromkeys(found.ids))

    def attempt(self, record: Any, key: bytes | None = None) -> Decoded | BadRecordError:
        """Decode, and return the error of a bad record in place of raising it."""
        try:
            return record if isinstance(record, BadRecordError) else self.decode(record, key)
        except BadRecordError as error:
            return error.with_traceback(None)

    def attempt_all(
        self, records: Iterable[Any], keys: Iterable[bytes | None] = repeat(None)
    ) -> list[Decoded | BadRecordError]:
        """As `attempt` for each, with a short way for the records that are already as we would write them."""
        if not self._is_quick:
            return list(map(self.attempt, records, keys))
        return self._shortcut.decode_all(records, keys, self.attempt)

    def decode(self, record: Any, key: bytes | None = None) -> Decoded:
        if type(record) is not bytes:
            return self._from_mapping(record, key)
        if len(record) > MAX_RECORD_BYTES:
            raise too_large()
        if record.startswith(REGISTRY_MARK):
            return self.decode(self._unframed(record), key)
        event, carried = self._from_mapping(parse_json(record), key)
        # A stray byte in another field is no reason to refuse the text.
        if "\ufffd" in f"{event.id}{event.title}{event.body}" and record.decode(errors="replace").encode() != record:
            raise not_utf8()
        return event, carried

    def _read_key(self, key: bytes, choose: FieldChoice) -> KeyIds:
        content = self._unframed(key) if key.startswith(REGISTRY_MARK) else key
        if isinstance(content, bytes):
            found = read_key_text(id_of_key(content), choose)
        else:
            found = read_key_value(content, choose)
        if not found.ids:
            raise BadRecordError("bad_key", "the key holds no id")
        return found

    def _unframed(self, framed: bytes) -> Any:
        if self._unframe is None:
            raise BadRecordError("not_json", "the record looks framed by a schema registry; set registry.url")
        return self._unframe(framed)

    def _from_mapping(self, record: Any, key: bytes | None) -> Decoded:
        if not isinstance(record, Mapping):
            raise BadRecordError("not_an_object", f"the record is a {type(record).__name__}, not a JSON object")
        try:
            change = self._change_in(record)
            if change and change.is_deletion:
                raise Deletion(self._id_of_change(change, key))
            row = change.row if change else record
            paths = self.fields.row_paths if change else self.fields.paths
            values = self.fields.read(row, paths, is_change=is_change_event(record))
            if change and change.is_keyed:
                values["id"] = self._id_of_change(change, key)
            return self._complete(self._type(**values), key), self.fields.carried(record, row)
        except RecursionError:
            raise BadRecordError("too_deep", "the record is nested too deeply") from None

    def _change_in(self, record: Mapping[str, Any]) -> Change | None:
        if ENVELOPE_FIELDS.isdisjoint(record):
            return None
        if is_marked_deleted(record):
            return Change(record, is_deletion=True)
        change = change_in(record)
        if change is None or not any(find(record, path) for path in self.text_paths):
            return change
        # The text is where the mapping says, so only a flattened row inside a wrapper can still be a deletion.
        return change if change.is_deletion and is_marked_deleted(change.row) else None

    def _id_of_change(self, change: Change, key: bytes | None) -> str:
        in_row = read_id(find(change.row, self.fields.row_paths["id"]))
        if key and (self.kind.id_from_key or not in_row):
            return self.id_of_key(key)
        return in_row or read_id(change.row.get("_id")) or ""

    def _complete(self, event: Event, key: bytes | None) -> Event:
        title, body = event.title, event.body
        if (not title or title.isspace()) and (not body or body.isspace()):
            where = " or ".join(f"`{path}`" for path in self.text_paths)
            raise BadRecordError("no_text", f"no text in {where}; map other fields under {self.kind.section}")
        if type(event) is Post and event.claims:
            _check_claims(event.claims, len(body or ""))
        if key and self.kind.id_from_key:
            event.id = self.id_of_key(key)
        if not event.id:
            event.id = content_id(event)
        elif len(event.id) > MAX_ID_CHARACTERS:
            raise BadRecordError("too_large", f"the id is over the limit of {MAX_ID_CHARACTERS} characters")
        return event
