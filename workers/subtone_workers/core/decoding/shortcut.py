"""Decodes the records that are already as we would write them, several times as fast as the lenient way."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from subtone_schemas.events import Article, Event, Post
from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.dates import read_date
from subtone_workers.core.decoding.envelopes import DELETED_FIELD, OPERATION_FIELD
from subtone_workers.core.decoding.fields import content_id
from subtone_workers.core.decoding.nulls import NULL_MARKERS, is_null_marker
from subtone_workers.core.decoding.stored_text import may_be_stored
from subtone_workers.core.decoding.strays import BODY_LIKE_CHARACTERS, may_be_ours
from subtone_workers.core.text.markup import UNAVAILABLE_VALUE

MAX_RECORD_BYTES = 4 * 2**20
MAX_ID_CHARACTERS = 1024
_SHORT_RECORD_BYTES = 1000
_NO_VALUES = NULL_MARKERS | {UNAVAILABLE_VALUE}
_NO_IDS = NULL_MARKERS | {""}
_NO_EVENT = Event()
_encode = msgspec.msgpack.Encoder().encode
_decode_names = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Shortcut:
    """Gives what the lenient way would give, and hands it every record about which there is any doubt."""

    def __init__(self, kind: Kind) -> None:
        self._type = kind.event_type
        self._names = frozenset(self._type.__struct_fields__)
        self._decode = msgspec.json.Decoder(self._type).decode
        marks = [
            ("deleted", None, msgspec.field(default=None, name=DELETED_FIELD)),
            ("operation", None, msgspec.field(default=None, name=OPERATION_FIELD)),
        ]
        unmarked_type: Any = msgspec.defstruct("Unmarked", marks, bases=(self._type,))
        self._decode_unmarked = msgspec.json.Decoder(unmarked_type).decode
        exact_type: Any = msgspec.defstruct("Exact", [], bases=(self._type,), forbid_unknown_fields=True)
        self._decode_exact = msgspec.json.Decoder(exact_type).decode

    def decode_all(
        self, records: Iterable[Any], keys: Iterable[bytes | None], long_way: Callable[[Any, bytes | None], Any]
    ) -> list[Any]:
        # One dense loop: a question takes half a microsecond, and each call would add a tenth of one.
        decode_exact, shape, has_only_text = self._decode_exact, self._type, not issubclass(self._type, Article | Post)
        is_exact = True
        decoded: list[Any] = []
        for record, key in zip(records, keys):  # noqa: B905
            try:
                if is_exact and type(record) is bytes and len(record) <= MAX_RECORD_BYTES:
                    try:
                        # A record with only our fields hides nothing, and needs no second look.
                        event: Event = decode_exact(record)
                        event.__class__ = shape
                    except msgspec.ValidationError:
                        # Its neighbors are likely to have other fields too.
                        is_exact = False
                        event = self._with_other_fields(record)
                else:
                    event = self._with_other_fields(record)
                title, body, event_id = event.title, event.body, event.id
                text = body or title
                if (
                    text
                    # No marker, hex or base64 has a space. Blanks sort before "!", and JSON from "[" on.
                    and ((" " in text and text >= "!" and text < "[") or _is_plain_text(text))
                    and (not body or not title or " " in title or title not in _NO_VALUES)
                    and len(event_id) <= MAX_ID_CHARACTERS
                    and (has_only_text or _finish(event))
                ):
                    if event_id in _NO_IDS:
                        event.id = content_id(event)
                    decoded.append((event, None))
                    continue
            except (ValueError, TypeError, RecursionError):
                pass
            decoded.append(long_way(record, key))
        return decoded

    def _with_other_fields(self, record: Any) -> Event:
        """Return the event, or an empty one if a field that is not ours may matter."""
        if type(record) is bytes and len(record) <= MAX_RECORD_BYTES:
            is_plainly_unmarked = len(record) < _SHORT_RECORD_BYTES and record.find(b"__") < 0
            event: Event = self._decode(record) if is_plainly_unmarked else self._unless_flattened(record)
        elif type(record) is dict and type(record.get("tags")) is not set:
            if DELETED_FIELD in record or OPERATION_FIELD in record:
                return _NO_EVENT
            event = msgspec.convert(record, self._type)
            # This raises on what JSON could not have held, such as half an emoji or a NumPy string.
            _encode(event)
        else:
            return _NO_EVENT
        title, body = event.title, event.body
        has_texts = title and body and not title.isspace()
        if has_texts and event.id and (type(event) is not Article or (event.outlet and event.published_at)):
            return event
        fields = _decode_names(record) if type(record) is bytes else record
        for name in fields:
            if name not in self._names and (may_be_ours(name) or (not body and _may_be_long(fields[name]))):
                return _NO_EVENT
        return event

    def _unless_flattened(self, record: bytes) -> Event:
        """Raise on a row that Debezium has marked. That is quicker than to search a long record for the marks."""
        fields = msgspec.structs.asdict(self._decode_unmarked(record))
        del fields["deleted"], fields["operation"]
        return self._type(**fields)


def _is_plain_text(text: str) -> bool:
    if " " in text and text[0] not in "{[":
        return not text.isspace()
    return not (text.isspace() or is_null_marker(text) or text == UNAVAILABLE_VALUE or may_be_stored(text))


def _may_be_long(value: Any) -> bool:
    if isinstance(value, str | msgspec.Raw):
        return len(value) > BODY_LIKE_CHARACTERS
    return isinstance(value, dict | list | tuple)


def _finish(event: Event) -> bool:
    """Do what an article or a post still needs, or tell that it must go the long way."""
    if type(event) is not Article:
        return type(event) is Post and not event.claims and _is_plain(event.thread) and _is_plain(event.author)
    written = event.published_at
    event.published_at = read_date(written) if written else None
    is_date_read = event.published_at is not None or not written
    return is_date_read and _is_plain(event.outlet) and _is_plain(event.url)


def _is_plain(name: str | None) -> bool:
    """A table's cell may hold an object or a list as text."""
    return not name or (name[0] not in "{[" and name not in _NO_VALUES)
