"""The HTTP server: what it does around every endpoint, and how it starts and stops."""

import asyncio
import logging
import time
import traceback
from functools import partial
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.roles.serve.access import Access
from subtone_workers.roles.serve.catalog import Catalog
from subtone_workers.roles.serve.endpoints import Endpoint, Endpoints
from subtone_workers.roles.serve.openapi import OPERATIONS, Operation
from subtone_workers.roles.serve.replies import Reply, RequestError
from subtone_workers.runtime.health import Health

log = logging.getLogger(__name__)
DRAIN_SECONDS = 20
LAST_WRITE_SECONDS = 3
_DRAIN_POLL_SECONDS = 0.02
_CONNECTION_BACKLOG = 1024


def _without_message(record: logging.LogRecord) -> bool:
    """An error's message may quote a user's text, or a malformed header that holds the token."""
    if record.exc_info:
        _, error, frames = record.exc_info
        places = "".join(traceback.format_tb(frames)).rstrip()
        record.msg = f"{record.getMessage()}: {type(error).__name__} at\n{places}"
        record.args = None
        record.exc_info = None
    return True


log.addFilter(_without_message)


class Server:
    def __init__(self, settings: Settings, catalog: Catalog, access: Access) -> None:
        self._settings = settings.serve
        self._access = access
        self._unanswered = 0
        self._is_stopping = False
        self.health = Health(settings.stall_seconds)
        self._endpoints = Endpoints(settings.serve, catalog, self.health, needs_token=access.needs_token)
        self.registry = self._endpoints.registry

        application = web.Application()
        for operation in OPERATIONS:
            resource = application.router.add_resource(operation.path)
            handler = self._handler_of(operation)
            resource.add_route(operation.method, handler)
            if operation.is_probe:
                resource.add_route("HEAD", handler)
            # aiohttp would refuse in plain text, and the protocol asks for JSON.
            resource.add_route("*", partial(_refuse_method, operation.method))
        application.router.add_route("*", "/{path:.*}", _refuse_path)
        self._runner = web.AppRunner(
            application,
            logger=log,
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=LAST_WRITE_SECONDS,
        )

    async def start(self) -> str:
        """Return the server's URL."""
        await self._runner.setup()
        host = self._settings.host
        self._site = web.TCPSite(self._runner, host, self._settings.port, backlog=_CONNECTION_BACKLOG)
        try:
            await self._site.start()
        except OSError as error:
            raise SubtoneError(f"cannot serve on {host}:{self._settings.port}: {error.strerror}") from None
        self.health.note_progress()
        self.health.joined = True
        return self._site.name

    async def stop(self) -> None:
        """Take no new connection, and answer the requests that have begun. aiohttp alone would cut off an upload."""
        self.health.joined = False
        self._is_stopping = True
        await self._site.stop()
        deadline = time.monotonic() + DRAIN_SECONDS
        while self._unanswered and time.monotonic() < deadline:
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
        if self._unanswered:
            log.warning("Stopping with %d requests unanswered", self._unanswered)
        await self._runner.cleanup()

    def _handler_of(self, operation: Operation) -> Handler:
        endpoint: Endpoint = getattr(self._endpoints, operation.endpoint)

        async def handle(request: web.Request) -> web.Response:
            started_at = time.monotonic()
            reply = await self._answer(operation, endpoint, request)
            self._endpoints.metrics.count_request(operation.endpoint, reply.status, time.monotonic() - started_at)
            response = _response_of(reply)
            if self._is_stopping:
                response.force_close()
            return response

        return handle

    async def _answer(self, operation: Operation, endpoint: Endpoint, request: web.Request) -> Reply:
        self._unanswered += 1
        try:
            if not operation.is_probe:
                self._access.check(request.headers)
            return await endpoint(request)
        except RequestError as error:
            return error.reply
        except Exception:
            log.exception("Cannot answer on %s", operation.path)
            message = "the server failed; its log says where"
            return RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, "internal", message).reply
        finally:
            self._unanswered -= 1


async def _refuse_method(method: str, request: web.Request) -> web.Response:
    message = f"this path takes only {method}"
    error = RequestError(HTTPStatus.METHOD_NOT_ALLOWED, "bad_method", message, headers={"Allow": method})
    return _response_of(error.reply)


async def _refuse_path(request: web.Request) -> web.Response:
    error = RequestError(HTTPStatus.NOT_FOUND, "unknown_path", "there is no such path; /openapi.json lists them")
    return _response_of(error.reply)


def _response_of(reply: Reply) -> web.Response:
    return web.Response(body=reply.body, status=reply.status, headers=reply.headers)
