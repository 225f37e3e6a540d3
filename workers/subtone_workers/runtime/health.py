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
_STALLS_BEFORE_GIVING_UP = 10


class Health:
    """Progress is a finished chunk, the broker's word that nothing is left, or a retry of a service that is away."""

    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self._progress_at = time.monotonic()
        self.joined = self._waiting = False

    def note_progress(self, *, waiting: bool = False) -> None:
        self._progress_at, self._waiting = time.monotonic(), waiting

    @property
    def stalled_for(self) -> float:
        return time.monotonic() - self._progress_at

    def is_alive(self) -> bool:
        return self.stalled_for < self._stall_seconds

    def is_ready(self) -> bool:
        return self.joined and not self._waiting and self.is_alive()

    def is_hopeless(self) -> bool:
        return self.stalled_for > self._stall_seconds * _STALLS_BEFORE_GIVING_UP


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
        status = "404 Not Found" if path not in checks else "200 OK" if checks[path]() else "503 Service Unavailable"
        start(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    for candidate in (DEFAULT_PORT, 0) if port is None else (port,):
        try:
            server = make_server(host, candidate, respond, ThreadingWSGIServer, _QuietHandler)
        except OSError as error:
            problem = error.strerror
            continue
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log.info("Metrics on http://%s:%d/metrics", host, server.server_port)
        return
    raise SubtoneError(f"cannot serve metrics on {host}:{port}: {problem}")
