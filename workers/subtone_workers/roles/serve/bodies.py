"""Reads requests' bodies, within the limits on one request and on all that wait."""

import asyncio
import zlib
from collections import Counter
from http import HTTPStatus
from typing import Self

from aiohttp import web

from subtone_schemas.serve_settings import ServeSettings
from subtone_workers.roles.serve.replies import RequestError

UPLOAD_SECONDS = 60
_LEAST_BYTES_OF_A_REQUEST = 2**16
"""What even the smallest request counts as, so that the queue's size also bounds their number."""
_ENCODINGS = ("identity", "gzip", "deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Ticket:
    """One request's room in its task's queue, from its first byte until it is answered."""

    def __init__(self, queued_bytes: Counter[str], task: str, settings: ServeSettings) -> None:
        self._queued_bytes = queued_bytes
        self._task = task
        self._settings = settings
        self._bytes = 0

    def __enter__(self) -> Self:
        self.grow_to(min(_LEAST_BYTES_OF_A_REQUEST, self._settings.max_request_bytes))
        return self

    def __exit__(self, *_: object) -> None:
        self._queued_bytes[self._task] -= self._bytes

    def grow_to(self, size: int) -> None:
        growth = size - self._bytes
        if growth <= 0:
            return
        _check_size(size, self._settings)
        if self._queued_bytes[self._task] + growth > self._settings.max_queue_bytes:
            message = f"too many requests wait for {self._task}; try again"
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "overloaded", message, headers={"Retry-After": "1"})
        self._queued_bytes[self._task] += growth
        self._bytes = size


async def read_body(request: web.Request, ticket: Ticket, settings: ServeSettings) -> bytes:
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in _ENCODINGS:
        message = "the Content-Encoding must be gzip or deflate, or else left out"
        raise RequestError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "bad_encoding", message)
    _check_size(request.content_length or 0, settings)

    if request.content.is_eof():
        # The usual request has arrived whole, and needs no timer.
        body = request.content.read_nowait()
    else:
        body = await _receive(request, ticket)
    if encoding != "identity":
        body = await asyncio.to_thread(_decompress, body, settings.max_request_bytes)
    ticket.grow_to(len(body))
    return body


async def _receive(request: web.Request, ticket: Ticket) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.content.iter_any():
                body += chunk
                ticket.grow_to(len(body))
    except TimeoutError:
        message = f"the body did not arrive within {UPLOAD_SECONDS} s"
        raise RequestError(HTTPStatus.REQUEST_TIMEOUT, "timeout", message) from None
    return bytes(body)


def _decompress(compressed: bytes, limit: int) -> bytes:
    """Stop one byte past the limit. aiohttp would go on to unpack all that it discards, in the event loop."""
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        body = stream.decompress(compressed, limit + 1)
    except zlib.error:
        body = b""
    is_whole = stream.eof and not stream.unused_data
    if len(body) <= limit and not is_whole:
        message = "the body is not one whole stream of gzip or deflate, as its Content-Encoding says"
        raise RequestError(HTTPStatus.BAD_REQUEST, "bad_encoding", message)
    return body


def _check_size(size: int, settings: ServeSettings) -> None:
    if size > settings.max_request_bytes:
        message = (
            f"the body is over the limit of {settings.max_request_mib:g} MiB, uncompressed; "
            "send fewer events at a time, or raise serve.max_request_mib"
        )
        raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", message)
