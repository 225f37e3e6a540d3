"""The records of a repartition topic."""

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.state.merge import Marks, Routed
from subtone_workers.runtime.state.stored_state import FIRST_STATE_FORMAT, STATE_FORMAT


class Message(msgspec.Struct, array_like=True, gc=False):
    """An item or marks. Several groups may share a repartition topic, so each reads only its own."""

    group: str
    routed: Routed | None = None
    marks: Marks | None = None
    format: int = FIRST_STATE_FORMAT
    is_forwarded: bool = False
    """Format 1 routed this item to another partition, which has already checked that it is no repeat."""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Message).decode


def encode_item(group: str, routed: Routed, *, is_forwarded: bool = False) -> bytes:
    return _encode(Message(group, routed, None, STATE_FORMAT, is_forwarded))


def encode_marks(group: str, marks: Marks) -> bytes:
    return _encode(Message(group, None, marks, STATE_FORMAT))


def decode_message(record: Record) -> Message:
    try:
        return _decode(record.value or b"")
    except ValueError:
        raise BadRecordError("not_internal", "only Subtone may write to this topic") from None
