"""Decodes the records that are already as we would write them, several times as fast as the lenient way."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from subtone_schemas.events import EVENT_TYPES, Article, Event, Kind, Post
from subtone_workers.inputs.dates import read_date
from subtone_workers.inputs.envelopes import DELETED_FIELD
from subtone_workers.inputs.fields import content_id
from subtone_workers.inputs.strays import BODY_LIKE_CHARACTERS, may_be_ours
from subtone_workers.text.markup import UNAVAILABLE_VALUE

MAX_RECORD_BYTES = 4 * 2**20
MAX_ID_CHARACTERS = 1024
_DELETED_MARK = DELETED_FIELD.encode()
_NO_EVENT = Event()
_encode = msgspec.msgpack.Encoder().encode
_decode_names = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Shortcut:
    """Gives what the lenient way would give, and hands it every record about which there is any doubt."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._type = EVENT_TYPES[kind]
        self._names = frozenset(self._type.__struct_fields__)
        self._decode = msgspec.json.Decoder(self._type).decode
        exact_type: Any = msgspec.defstruct("Exact", [], bases=(self._type,), forbid_unknown_fields=True)
        self._decode_exact = msgspec.json.Decoder(exact_type).decode

    def decode_all(
        self, records: Iterable[Any], keys: Iterable[bytes | None], long_way: Callable[[Any, bytes | None], Any]
    ) -> list[Any]:
        # One dense loop: a question takes half a microsecond, and each call would add a tenth of one.
        decode_exact, shape, is_question = self._decode_exact, self._type, self._kind == "question"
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
                title, body = event.title, event.body
                text = body or title
                if (
                    text
                    and not text.isspace()
                    and title != UNAVAILABLE_VALUE != body
                    and len(event.id) <= MAX_ID_CHARACTERS
                    and (is_question or _finish(event))
                ):
                    if not event.id:
                        event.id = content_id(event)
                    decoded.append((event, None))
                    continue
            except (ValueError, TypeError, RecursionError):
                pass
            decoded.append(long_way(record, key))
        return decoded

    def _with_other_fields(self, record: Any) -> Event:
        """Return the event, or an empty one if a field that is not ours may matter."""
        if type(record) is bytes and len(record) <= MAX_RECORD_BYTES and record.find(_DELETED_MARK) < 0:
            event: Event = self._decode(record)
        elif type(record) is dict and type(record.get("tags")) is not set and DELETED_FIELD not in record:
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
    return not name or (name[0] not in "{[" and name != UNAVAILABLE_VALUE)
