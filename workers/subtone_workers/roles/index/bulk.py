"""The lines of a bulk request, and the items of its reply."""

import re
import uuid
from typing import Any

import msgspec

from subtone_schemas.features import Versioning

_ROUTING = "routing:"
# A get could hand back part of a document under field-level security, or a replica's older copy. An update that does
# nothing cannot. Its reply leaves out a document's own routing, which a write must keep, so an error carries that out.
_READ_SCRIPT = (
    "if (ctx._routing != null && params.routed == null) "
    f"{{ throw new IllegalArgumentException('{_ROUTING}' + ctx._routing) }} ctx.op = 'noop'"
)
_SET_SCRIPT = (
    "if (params.value == null) { ctx._source.remove(params.field) } else { ctx._source[params.field] = params.value }"
)
# Half an emoji is left where a text was cut short. An index takes it and msgspec does not, so between the reply and
# the next request such an escape goes under a mask.
_SURROGATE_ESCAPE = re.compile(rb"\\u(?=[dD][89a-fA-F])")
_MASK = rb"\b" + uuid.uuid4().hex.encode()
_encode = msgspec.json.Encoder().encode
_READ = _encode({"script": {"source": _READ_SCRIPT}})
_READ_ROUTED = _encode({"script": {"source": _READ_SCRIPT, "params": {"routed": True}}})


class Error(msgspec.Struct, gc=False):
    type: str = ""
    reason: str | None = None
    caused_by: "Error | None" = None


class _Found(msgspec.Struct, gc=False):
    source: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw, name="_source")


class Item(msgspec.Struct, gc=False):
    """What became of one line. After a read, it is the document."""

    status: int
    result: str = ""
    error: Error | None = None
    index: str | None = msgspec.field(default=None, name="_index")
    version: int = msgspec.field(default=0, name="_version")
    seq_no: int = msgspec.field(default=0, name="_seq_no")
    primary_term: int = msgspec.field(default=0, name="_primary_term")
    get: _Found | None = None
    routing: str | None = None
    is_ingested: bool = False
    """Whether an ingest pipeline ran on the request."""

    @property
    def cause(self) -> str:
        return self.error.type if self.error else ""

    @property
    def is_missing(self) -> bool:
        return self.cause == "document_missing_exception"

    @property
    def wanted_routing(self) -> str | None:
        """The routing with which a read must be repeated."""
        error = self.error
        while error and error.caused_by:
            error = error.caused_by
        if error and error.reason and error.reason.startswith(_ROUTING):
            return error.reason.removeprefix(_ROUTING)
        return None


class _Reply(msgspec.Struct):
    items: list[dict[str, Item]]
    ingest_took: int | None = None


_decode_reply = msgspec.json.Decoder(_Reply).decode


def items_of(body: bytes) -> list[Item]:
    try:
        reply = _decode_reply(body)
    except msgspec.DecodeError:
        reply = _decode_reply(_SURROGATE_ESCAPE.sub(lambda _: _MASK, body))
    items = []
    for entry in reply.items:
        # After a pipeline, an item may be keyed by another action than the one that was sent.
        (item,) = entry.values()
        item.is_ingested = reply.ingest_took is not None
        items.append(item)
    return items


def read(record_id: str, routing: str | None = None) -> bytes:
    return _lines("update", {"_id": record_id, "_source": True, "routing": routing}, _READ_ROUTED if routing else _READ)


def create(record_id: str, source: bytes, versioning: Versioning) -> bytes:
    target = {"_id": record_id, "pipeline": "_none"}
    if versioning == "internal":
        return _lines("create", target, source)
    # Only a missing document takes version 0, and that leaves 1 to its owner.
    return _lines("index", target | {"version": 0, "version_type": "external"}, source)


def rewrite(record_id: str, old: Item, source: bytes, versioning: Versioning) -> bytes:
    """Replace the document, unless its owner has changed it since it was read."""
    guard = _at_same_seq_no(old) if versioning == "internal" else _at_same_version(old)
    # JSON has line breaks only as white space, and here they would end the document.
    one_line = source.replace(b"\n", b" ")
    return _lines("index", {"_id": record_id, "pipeline": "_none", **guard}, one_line)


def set_field(record_id: str, old: Item, field: str, value: bytes | None) -> bytes:
    """Change one field on the server. This is the only write that a final pipeline leaves alone."""
    params = {"field": field, "value": value and msgspec.Raw(value)}
    script = _encode({"script": {"source": _SET_SCRIPT, "params": params}})
    return _lines("update", {"_id": record_id, **_at_same_seq_no(old)}, script.replace(b"\n", b" "))


def probe() -> bytes:
    """A write that no index can take, and that only a final pipeline would run on."""
    never = {"if_seq_no": 2**62, "if_primary_term": 2**62}
    return _lines("index", {"_id": "subtone-probe", "pipeline": "_none", **never}, b"{}")


def delete_again(record_id: str, old: Item) -> bytes:
    return _lines("delete", {"_id": record_id, **_at_same_version(old)})


def _at_same_version(old: Item) -> dict[str, Any]:
    # The next version is the owner's to give. An index does not tell whether its versions are external.
    return {"version": old.version, "version_type": "external_gte", "routing": old.routing}


def _at_same_seq_no(old: Item) -> dict[str, Any]:
    return {"if_seq_no": old.seq_no, "if_primary_term": old.primary_term, "routing": old.routing}


def _lines(action: str, target: dict[str, Any], *body: bytes) -> bytes:
    given = {name: value for name, value in target.items() if value is not None}
    return b"\n".join([_encode({action: given}), *body, b""]).replace(_MASK, rb"\u")
