"""Decodes the records that are already as we would write them, several times as fast as the lenient way."""

from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from typing import Any

import msgspec

from subtone_schemas.events import Article, Event, Post
from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.aliases import BODY_LIKE_CHARACTERS, is_alias
from subtone_workers.core.decoding.dates import read_date
from subtone_workers.core.decoding.envelopes import DELETED_FIELD, OPERATION_FIELD
from subtone_workers.core.decoding.fields import content_id
from subtone_workers.core.decoding.nulls import NULL_MARKERS, is_null_marker
from subtone_workers.core.decoding.stored_text import may_be_stored
from subtone_workers.core.text.forum_markup import UNAVAILABLE_VALUE

MAX_RECORD_BYTES = 4 * 2**20
MAX_ID_CHARACTERS = 1024
_SHORT_RECORD_BYTES = 1000
_RECORDS_AT_ONCE = 256
NO_VALUES = NULL_MARKERS | {UNAVAILABLE_VALUE}
_NO_IDS = NULL_MARKERS | {""}
DECODING_ERRORS = (ValueError, TypeError, RecursionError)
_IN_DOUBT = Event()
"""It has no text, so its record goes the lenient way."""
check_as_json_would = msgspec.msgpack.Encoder().encode
"""Raises on what JSON could not have held, such as half an emoji or a NumPy string."""
decode_field_names = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

LenientWay = Callable[[Any, bytes | None], Any]


class Shortcut:
    """Gives what the lenient way would give, and hands it every record about which there is any doubt."""

    def __init__(self, kind: Kind) -> None:
        self._type = kind.event_type
        self._field_names = frozenset(self._type.__struct_fields__)
        self._has_metadata = issubclass(self._type, Article | Post)
        self._decode = msgspec.json.Decoder(self._type).decode

        self._exact_type: Any = msgspec.defstruct("Exact", [], bases=(self._type,), forbid_unknown_fields=True)
        self._decode_exact = msgspec.json.Decoder(self._exact_type).decode

        debezium_marks = [
            ("deleted", None, msgspec.field(default=None, name=DELETED_FIELD)),
            ("operation", None, msgspec.field(default=None, name=OPERATION_FIELD)),
        ]
        unmarked_type: Any = msgspec.defstruct("Unmarked", debezium_marks, bases=(self._type,))
        self._decode_unmarked = msgspec.json.Decoder(unmarked_type).decode

    def decode_all(self, records: Iterable[Any], keys: Iterable[bytes | None], lenient_way: LenientWay) -> list[Any]:
        records = list(records)
        events: list[Event] = []
        for start in range(0, len(records), _RECORDS_AT_ONCE):
            neighbors = records[start : start + _RECORDS_AT_ONCE]
            events += self._read_exact(neighbors) or map(self._read_with_other_fields, neighbors)

        # One dense loop: a question takes half a microsecond, and each call would add a tenth of one.
        has_metadata = self._has_metadata
        decoded: list[Any] = []
        for event, record, key in zip(events, records, keys):  # noqa: B905
            title = event.title
            body = event.body
            event_id = event.id
            text = body or title
            if (
                text
                # No null marker, hex or base64 has a space, and neither blank text nor JSON starts with a letter.
                and ((" " in text and text[0].isalpha()) or is_plain_text(text))
                and (not body or not title or " " in title or title not in NO_VALUES)
                and len(event_id) <= MAX_ID_CHARACTERS
                and (not has_metadata or _finish_metadata(event))
            ):
                if event_id in _NO_IDS:
                    event.id = content_id(event)
                decoded.append((event, None))
            else:
                decoded.append(lenient_way(record, key))
        return decoded

    def _read_exact(self, records: Sequence[Any]) -> list[Event]:
        """Read records that hold only our fields, and so hide nothing. Return none unless all of them do."""
        record_types = set(map(type, records))
        try:
            if record_types == {bytes} and max(map(len, records)) <= MAX_RECORD_BYTES:
                events: list[Any] = list(map(self._decode_exact, records))
            elif record_types == {dict} and not self._has_unordered_tags(records):
                events = msgspec.convert(records, list[self._exact_type])  # type: ignore[name-defined]
                check_as_json_would(events)
            else:
                return []
        except DECODING_ERRORS:
            return []
        event_type = self._type
        for event in events:
            event.__class__ = event_type
        return events

    def _has_unordered_tags(self, records: Sequence[dict[str, Any]]) -> bool:
        return "tags" in self._field_names and set in map(type, map(methodcaller("get", "tags"), records))

    def _read_with_other_fields(self, record: Any) -> Event:
        """Return `_IN_DOUBT` if the record cannot be read, or a field that is not ours may matter."""
        try:
            if type(record) is bytes and len(record) <= MAX_RECORD_BYTES:
                if len(record) < _SHORT_RECORD_BYTES and record.find(b"__") < 0:
                    event: Event = self._decode(record)
                else:
                    event = self._decode_unless_marked(record)
            elif type(record) is dict and type(record.get("tags")) is not set:
                if DELETED_FIELD in record or OPERATION_FIELD in record:
                    return _IN_DOUBT
                event = msgspec.convert(record, self._type)
                check_as_json_would(event)
            else:
                return _IN_DOUBT

            title = event.title
            has_both_texts = title and event.body and not title.isspace()
            if has_both_texts and event.id and (type(event) is not Article or (event.outlet and event.published_at)):
                return event
            return _IN_DOUBT if self._may_hold_our_fields_elsewhere(record, event) else event
        except DECODING_ERRORS:
            return _IN_DOUBT

    def _may_hold_our_fields_elsewhere(self, record: bytes | dict[str, Any], event: Event) -> bool:
        fields = decode_field_names(record) if isinstance(record, bytes) else record
        for name, value in fields.items():
            if name in self._field_names:
                continue
            if is_alias(name) or (not event.body and _may_be_long(value)):
                return True
        return False

    def _decode_unless_marked(self, record: bytes) -> Event:
        """Raise on a row that Debezium has marked. That is quicker than to search a long record for the marks."""
        fields = msgspec.structs.asdict(self._decode_unmarked(record))
        del fields["deleted"], fields["operation"]
        return self._type(**fields)


def is_plain_text(text: str) -> bool:
    if " " in text and text[0] not in "{[":
        return not text.isspace()
    return not (text.isspace() or is_null_marker(text) or text == UNAVAILABLE_VALUE or may_be_stored(text))


def _may_be_long(value: Any) -> bool:
    if isinstance(value, str | msgspec.Raw):
        return len(value) > BODY_LIKE_CHARACTERS
    return isinstance(value, dict | list | tuple)


def _finish_metadata(event: Event) -> bool:
    """Do what an article or a post still needs, or tell that it must go the lenient way."""
    if type(event) is not Article:
        return type(event) is Post and not event.claims and is_plain_name(event.thread) and is_plain_name(event.author)
    if event.published_at:
        event.published_at = read_date(event.published_at)
        if event.published_at is None:
            return False
    else:
        event.published_at = None
    return is_plain_name(event.outlet) and is_plain_name(event.url)


def is_plain_name(name: str | None) -> bool:
    """A table's cell may hold an object or a list as text."""
    return not name or (name[0] not in "{[" and name not in NO_VALUES)
