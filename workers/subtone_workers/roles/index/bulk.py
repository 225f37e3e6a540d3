"""The actions of a bulk request. Each function returns the lines of one."""

from typing import Any

import msgspec

from subtone_schemas.command_settings import Versioning
from subtone_workers.roles.index.replies import ROUTING_PREFIX, Item, unmask_surrogates

# A get could hand back part of a document under field-level security, or a replica's older copy. An update that does
# nothing cannot. Its reply leaves out a document's own routing, which a write must keep, so an error carries that out.
_READ_SCRIPT = (
    "if (ctx._routing != null && params.routed == null) "
    f"{{ throw new IllegalArgumentException('{ROUTING_PREFIX}' + ctx._routing) }} ctx.op = 'noop'"
)
_SET_SCRIPT = (
    "if (params.value == null) { ctx._source.remove(params.field) } else { ctx._source[params.field] = params.value }"
)
_NO_PIPELINE = "_none"
_NEVER_REACHED = 2**62

_encode = msgspec.json.Encoder().encode
_READ_BODY = _encode({"script": {"source": _READ_SCRIPT}})
_ROUTED_READ_BODY = _encode({"script": {"source": _READ_SCRIPT, "params": {"routed": True}}})


def read(record_id: str, routing: str | None = None) -> bytes:
    body = _ROUTED_READ_BODY if routing else _READ_BODY
    return _lines("update", {"_id": record_id, "_source": True, "routing": routing}, body)


def create(record_id: str, source: bytes, versioning: Versioning) -> bytes:
    target = {"_id": record_id, "pipeline": _NO_PIPELINE}
    if versioning == "internal":
        return _lines("create", target, source)
    # Only a missing document takes version 0, and that leaves 1 to its owner.
    return _lines("index", target | {"version": 0, "version_type": "external"}, source)


def rewrite(record_id: str, old: Item, source: bytes, versioning: Versioning) -> bytes:
    """Replace the document, unless its owner has changed it since it was read."""
    guard = _at_same_seq_no(old) if versioning == "internal" else _at_same_version(old)
    return _lines("index", {"_id": record_id, "pipeline": _NO_PIPELINE, **guard}, _on_one_line(source))


def set_field(record_id: str, old: Item, field: str, value: bytes | None) -> bytes:
    """Change or remove one field on the server. This is the only write that a final pipeline leaves alone."""
    params = {"field": field, "value": msgspec.Raw(value or b"null")}
    script = _encode({"script": {"source": _SET_SCRIPT, "params": params}})
    return _lines("update", {"_id": record_id, **_at_same_seq_no(old)}, _on_one_line(script))


def probe() -> bytes:
    """A write that no index can take, and that only a final pipeline would run on."""
    guard = {"if_seq_no": _NEVER_REACHED, "if_primary_term": _NEVER_REACHED}
    return _lines("index", {"_id": "subtone-probe", "pipeline": _NO_PIPELINE, **guard}, b"{}")


def delete_again(record_id: str, old: Item) -> bytes:
    return _lines("delete", {"_id": record_id, **_at_same_version(old)})


def _at_same_version(old: Item) -> dict[str, Any]:
    # The next version is the owner's to give. An index does not tell whether its versions are external.
    return {"version": old.version, "version_type": "external_gte", "routing": old.routing}


def _at_same_seq_no(old: Item) -> dict[str, Any]:
    return {"if_seq_no": old.seq_no, "if_primary_term": old.primary_term, "routing": old.routing}


def _on_one_line(json: bytes) -> bytes:
    """JSON has line breaks only as white space, and in a bulk request they would end the document."""
    return json.replace(b"\n", b" ")


def _lines(action: str, target: dict[str, Any], *body: bytes) -> bytes:
    options = {name: value for name, value in target.items() if value is not None}
    lines = b"\n".join([_encode({action: options}), *body, b""])
    return unmask_surrogates(lines)
