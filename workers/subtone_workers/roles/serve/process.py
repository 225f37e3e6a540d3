"""Runs the server as a process, until a signal ends it."""

import asyncio
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import uvloop

from subtone_schemas.settings import Settings
from subtone_workers.roles.serve.access import Access, read_token
from subtone_workers.roles.serve.catalog import Catalog
from subtone_workers.roles.serve.server import Server
from subtone_workers.runtime.health import serve_http
from subtone_workers.runtime.models.swapping import start_swapping
from subtone_workers.runtime.tuning import tune_for_batches

log = logging.getLogger(__name__)
_THREAD_SWITCH_SECONDS = 0.0005
"""A quick request takes the interpreter's lock dozens of times, and beside a slow one would wait 5 ms for each."""


def run_server(settings: Settings, tasks: Sequence[str] | None) -> None:
    access = Access(settings.serve, read_token(settings.serve))
    catalog = Catalog(settings, tasks)
    server = Server(settings, catalog, access)
    start_swapping(settings, catalog.followed)

    tune_for_batches()
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    uvloop.run(_serve_until_signal(server, settings))


async def _serve_until_signal(server: Server, settings: Settings) -> None:
    is_told_to_stop = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, is_told_to_stop.set)

    log.info("Listening on %s", await server.start())
    checks = {"/healthz": server.health.is_alive, "/readyz": server.health.is_ready}
    serve_http(settings.metrics_host, settings.metrics_port, server.registry, checks)
    while not is_told_to_stop.is_set():
        server.health.note_progress()
        with suppress(TimeoutError):
            await asyncio.wait_for(is_told_to_stop.wait(), settings.stall_seconds / 4)
    await server.stop()
