"""Whether a process is getting on with its work, and the HTTP server that tells."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from subtone_schemas.errors import SubtoneError

log = logging.getLogger(__name__)
DEFAULT_PORT = 9464
_ANY_FREE_PORT = 0
_STALLS_BEFORE_GIVING_UP = 10


class Health:
    """Progress is a finished fetch, the broker's word that nothing is left, or a retry of a service that is away."""

    def __init__(self, stall_seconds: float) -> None:
        self.stall_seconds = stall_seconds
        self._progress_at = time.monotonic()
        self._waiting = False
        self.joined = False

    def note_progress(self, *, waiting: bool = False) -> None:
        """`waiting` says that a service is away: the process is alive, but not ready."""
        self._progress_at = time.monotonic()
        self._waiting = waiting

    @property
    def stalled_for(self) -> float:
        return time.monotonic() - self._progress_at

    def is_alive(self) -> bool:
        return self.stalled_for < self.stall_seconds

    def is_ready(self) -> bool:
        return self.joined and not self._waiting and self.is_alive()

    def is_hopeless(self) -> bool:
        return self.stalled_for > self.stall_seconds * _STALLS_BEFORE_GIVING_UP


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        """Keep probes out of the log."""


def serve_http(host: str, port: int | None, registry: CollectorRegistry, checks: dict[str, Callable[[], bool]]) -> None:
    """Serve `/metrics` and each check's path from a thread. With no port given, a taken default moves to a free one."""
    metrics = make_wsgi_app(registry)

    def respond(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        if path == "/metrics":
            return list(metrics(request, start))
        status = _status_of(checks.get(path))
        start(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    candidates = [DEFAULT_PORT, _ANY_FREE_PORT] if port is None else [port]
    for candidate in candidates:
        try:
            server = make_server(host, candidate, respond, ThreadingWSGIServer, _QuietHandler)
        except OSError as error:
            problem = error.strerror
            continue
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log.info("Metrics on http://%s:%d/metrics", host, server.server_port)
        return
    raise SubtoneError(f"cannot serve metrics on {host}:{port}: {problem}")


def _status_of(check: Callable[[], bool] | None) -> str:
    if check is None:
        return "404 Not Found"
    if check():
        return "200 OK"
    return "503 Service Unavailable"
