"""The replies to a bulk request and to a multi-get."""

import re
import uuid

import msgspec

FIRST_FAILURE_STATUS = 300
ROUTING_PREFIX = "routing:"
"""Starts the reason of the error with which a read tells a document's own routing."""
# Half an emoji is left where a text was cut short. An index takes it and msgspec does not, so between the reply and
# the next request such an escape goes under a mask.
_SURROGATE_ESCAPE = re.compile(rb"\\u(?=[dD][89a-fA-F])")
_SURROGATE_MASK = rb"\b" + uuid.uuid4().hex.encode()


class Error(msgspec.Struct, gc=False):
    type: str = ""
    reason: str | None = None
    caused_by: "Error | None" = None


class _Found(msgspec.Struct, gc=False):
    source: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw, name="_source")


class Item(msgspec.Struct, gc=False):
    """What became of one action of the request. After a read, it is the document."""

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
    def has_failed(self) -> bool:
        return self.status >= FIRST_FAILURE_STATUS

    @property
    def cause(self) -> str:
        """The type of the error, if there is one."""
        if self.error:
            return self.error.type
        return ""

    @property
    def is_missing(self) -> bool:
        return self.cause == "document_missing_exception"

    @property
    def source(self) -> bytes | msgspec.Raw:
        """The document that was read. It is empty if the index gave none."""
        if self.get:
            return self.get.source
        return b""

    @property
    def required_routing(self) -> str | None:
        """The routing with which a read must be repeated."""
        error = self.error
        while error and error.caused_by:
            error = error.caused_by
        if error and error.reason and error.reason.startswith(ROUTING_PREFIX):
            return error.reason.removeprefix(ROUTING_PREFIX)
        return None


class _Reply(msgspec.Struct):
    items: list[dict[str, Item]]
    ingest_took: int | None = None


class Lookup(msgspec.Struct, gc=False):
    """Whether one index has a document."""

    found: bool = False
    error: Error | None = None

    @property
    def may_exist(self) -> bool:
        """After an error, such as that of a shard that is away, reading the document tells what to do."""
        if self.error:
            return self.error.type != "index_not_found_exception"
        return self.found


class _Lookups(msgspec.Struct):
    docs: list[Lookup]


_decode_reply = msgspec.json.Decoder(_Reply).decode
_decode_lookups = msgspec.json.Decoder(_Lookups).decode


def lookups_of(body: bytes) -> list[Lookup]:
    return _decode_lookups(body).docs


def items_of(body: bytes) -> list[Item]:
    try:
        reply = _decode_reply(body)
    except msgspec.DecodeError:
        reply = _decode_reply(_mask_surrogates(body))
    items = []
    for item_by_action in reply.items:
        # After a pipeline, an item may be keyed by another action than the one that was sent.
        (item,) = item_by_action.values()
        item.is_ingested = reply.ingest_took is not None
        items.append(item)
    return items


def unmask_surrogates(text: bytes) -> bytes:
    return text.replace(_SURROGATE_MASK, rb"\u")


def _mask_surrogates(text: bytes) -> bytes:
    # A function, so that the mask's backslash is not read as an escape.
    return _SURROGATE_ESCAPE.sub(lambda _: _SURROGATE_MASK, text)
