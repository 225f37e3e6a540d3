"""Turns one record, as bytes or as a mapping, into an event."""

import codecs
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import msgspec

from subtone_schemas.errors import BadRecordError, Deletion
from subtone_schemas.events import EVENT_TYPES, Article, Event, Kind, Post, Span
from subtone_schemas.settings import InputSettings
from subtone_workers.inputs.dates import read_date
from subtone_workers.inputs.envelopes import DELETED_FIELD, Change, change_in, is_marked_deleted, path_in_row
from subtone_workers.inputs.fields import READERS, find, read_id, writable
from subtone_workers.inputs.keys import id_of_key as id_of_key
from subtone_workers.inputs.keys import ids_in_text, ids_in_value

MAX_RECORD_BYTES = 4 * 2**20
MAX_ID_CHARACTERS = 1024
MAX_CLAIMS = 1000
REGISTRY_MARK = b"\0"
_BODY_LIKE_CHARACTERS = 200
_IDENTIFYING = ("title", "body", "outlet", "url", "published_at", "thread", "author")
_encode = msgspec.msgpack.Encoder().encode
_NO_EVENT = Event()
_DELETED_MARK = DELETED_FIELD.encode()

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

    def __init__(self, kind: Kind, settings: InputSettings | None = None, unframe: Unframe | None = None) -> None:
        self._kind = kind
        self._settings = settings = settings or InputSettings()
        self._unframe = unframe
        self._type = EVENT_TYPES[kind]
        self._paths = {name: settings.fields.get(name, name) for name in self._type.__struct_fields__}
        self._row_paths = {name: path_in_row(path) for name, path in self._paths.items()}
        self._in_our_shape = not (settings.fields or settings.carry)
        self._is_quick = self._in_our_shape and not settings.id_from_key and kind != "post"
        self._decode_typed = msgspec.json.Decoder(self._type).decode

    @property
    def text_paths(self) -> list[str]:
        return [self._paths["title"], self._paths["body"]]

    @property
    def all_paths(self) -> list[str]:
        return [*self._paths.values(), *self._settings.carry]

    def id_of_key(self, key: bytes) -> str:
        """Return the id of the record that a Kafka key names."""
        return self.ids_of_key(key)[0]

    def ids_of_key(self, key: bytes) -> tuple[str, ...]:
        """Return every id that a key can mean, the likeliest first.

        A key that a schema registry framed may raise `BadRecordError` or `TryAgainError`.
        """
        id_field = self._paths["id"].rpartition(".")[2]
        content = self._unframed(key) if key.startswith(REGISTRY_MARK) else key
        if key.startswith(REGISTRY_MARK) and not isinstance(content, bytes):
            ids = ids_in_value(content, id_field)
        else:
            ids = ids_in_text(id_of_key(content), id_field)
        if not ids:
            raise BadRecordError("bad_key", "the key holds no id")
        return tuple(dict.fromkeys(ids))

    def doubts(self, record: Mapping[str, Any]) -> Iterator[str]:
        """Yield the signs that a record holds something that its writer expects us to read, and we do not."""
        for name, path in self._paths.items():
            found = find(record, path)
            near = [key for key in record if key != path and key.lower() == path.lower()]
            if name == "body" and found is None:
                near += [
                    key
                    for key, value in record.items()
                    if key not in self.all_paths and isinstance(value, str) and len(value) > _BODY_LIKE_CHARACTERS
                ]
            if found is None and (near or name in self._settings.fields):
                hint = f"; if `{near[0]}` holds it, map it under [input.{self._kind}.fields]" if near else ""
                yield f"has no `{path}`{hint}"
            elif name == "published_at" and found and not read_date(found):
                yield f"has an unclear `{path}`, and such dates are left out; write them as 2024-03-01"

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
        decode, shape, convert = self._decode_typed, self._type, msgspec.convert
        decoded: list[Decoded | BadRecordError] = []
        for record, key in zip(records, keys):  # noqa: B905
            try:
                if type(record) is bytes and len(record) <= MAX_RECORD_BYTES and record.find(_DELETED_MARK) < 0:
                    event = decode(record)
                elif type(record) is dict and type(record.get("tags")) is not set and DELETED_FIELD not in record:
                    event = convert(record, shape)
                    # This raises on what JSON could not have held, such as half an emoji or a NumPy string.
                    _encode(event)
                else:
                    event = _NO_EVENT
                text = event.title or event.body
                if text and not text.isspace() and 0 < len(event.id) <= MAX_ID_CHARACTERS:
                    if type(event) is Article:
                        event.published_at = read_date(event.published_at)
                    decoded.append((event, None))
                    continue
            except (ValueError, TypeError, RecursionError):
                pass
            decoded.append(self.attempt(record, key))
        return decoded

    def decode(self, record: Any, key: bytes | None = None) -> Decoded:
        if type(record) is not bytes:
            return self._from_mapping(record, key)
        if len(record) > MAX_RECORD_BYTES:
            raise too_large()
        if self._in_our_shape and _DELETED_MARK not in record:
            try:
                event = self._decode_typed(record)
            except (ValueError, RecursionError):
                pass
            else:
                if type(event) is Article:
                    event.published_at = read_date(event.published_at)
                if event.title or event.body:
                    return self._complete(event, key), None
        if record.startswith(REGISTRY_MARK):
            return self.decode(self._unframed(record), key)
        event, carried = self._from_mapping(parse_json(record), key)
        # A stray byte in another field is no reason to refuse the text.
        if "\ufffd" in f"{event.id}{event.title}{event.body}" and record.decode(errors="replace").encode() != record:
            raise not_utf8()
        return event, carried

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
            row, paths = (change.row, self._row_paths) if change else (record, self._paths)
            values = {}
            for name, path in paths.items():
                found = find(row, path) if "." in path else row.get(path)
                if found is not None and (value := READERS[name](found)) is not None:
                    values[name] = value
            if change and change.is_keyed:
                values["id"] = self._id_of_change(change, key)
            return self._complete(self._type(**values), key), self._carried(record, row)
        except RecursionError:
            raise BadRecordError("too_deep", "the record is nested too deeply") from None

    def _change_in(self, record: Mapping[str, Any]) -> Change | None:
        if is_marked_deleted(record):
            return Change(record, is_deletion=True)
        change = change_in(record)
        if change is None or not any(find(record, path) for path in self.text_paths):
            return change
        # The text is where the mapping says, so only a flattened row inside a wrapper can still be a deletion.
        return change if change.is_deletion and is_marked_deleted(change.row) else None

    def _id_of_change(self, change: Change, key: bytes | None) -> str:
        in_row = read_id(find(change.row, self._row_paths["id"]))
        if key and (self._settings.id_from_key or not in_row):
            return self.id_of_key(key)
        return in_row or read_id(change.row.get("_id")) or ""

    def _carried(self, record: Mapping[str, Any], row: Mapping[str, Any]) -> dict[str, Any] | None:
        carried = {}
        for path in self._settings.carry:
            found = find(row, path)
            if found is None and row is not record:
                found = find(record, path)
            if found is not None:
                carried[path] = writable(found)
        return carried or None

    def _complete(self, event: Event, key: bytes | None) -> Event:
        title, body = event.title, event.body
        if (not title or title.isspace()) and (not body or body.isspace()):
            where = " or ".join(f"`{path}`" for path in self.text_paths)
            raise BadRecordError("no_text", f"no text in {where}; map other fields under [input.{self._kind}.fields]")
        if type(event) is Post and event.claims:
            _check_claims(event.claims, len(body or ""))
        if key and self._settings.id_from_key:
            event.id = self.id_of_key(key)
        if not event.id:
            content = [getattr(event, name, None) or None for name in _IDENTIFYING]
            event.id = hashlib.blake2b(msgspec.json.encode(content), digest_size=16).hexdigest()
        elif len(event.id) > MAX_ID_CHARACTERS:
            raise BadRecordError("too_large", f"the id is over the limit of {MAX_ID_CHARACTERS} characters")
        return event
