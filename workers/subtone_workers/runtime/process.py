"""Runs a role as a process: on Kafka, with an HTTP server and a watchdog, until a signal or an error ends it."""

import asyncio
import logging
import os
import signal
import sys
import threading
import time
import traceback
from typing import NoReturn

from aiokafka.errors import KafkaError

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.runtime.health import Health, serve_http
from subtone_workers.runtime.kafka.broker import KafkaBroker
from subtone_workers.runtime.kafka.clients import async_connection
from subtone_workers.runtime.kafka.group_claims import Claims, GroupClaimedError, choose_group
from subtone_workers.runtime.loop.batch_loop import BatchLoop
from subtone_workers.runtime.loop.role import Role
from subtone_workers.runtime.tuning import tune_for_batches

log = logging.getLogger(__name__)


def run_role(role: Role, settings: Settings) -> None:
    """Return after SIGINT or SIGTERM. An error ends the process, and the next one reads what it had not committed."""
    tune_for_batches()
    asyncio.run(_run_or_exit(role, settings))


async def _run_or_exit(role: Role, settings: Settings) -> None:
    try:
        await _run(role, settings)
    except GroupClaimedError as error:
        _restart(str(error))
    except Exception as error:
        _exit_on(error)


async def _run(role: Role, settings: Settings) -> None:
    # A group that the user named is the user's to share.
    claims = Claims.of(role.destinations, are_checked=not settings.group)
    if claims.are_checked:
        role.group = await choose_group(async_connection(settings), role.group, claims)
    batch_loop = BatchLoop(role, settings, KafkaBroker(settings, claims))

    health = batch_loop.health
    checks = {"/healthz": health.is_alive, "/readyz": health.is_ready}
    serve_http(settings.metrics_host, settings.metrics_port, role.registry, checks)
    # A thread, so that it also sees a blocked event loop.
    threading.Thread(target=_watchdog, args=(health, role), daemon=True).start()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, batch_loop.stop)

    role.start()
    await batch_loop.run()


def _watchdog(health: Health, role: Role) -> None:
    topics = ", ".join(role.inputs)
    while True:
        time.sleep(health.stall_seconds / 2)
        if health.is_alive():
            continue
        stall = f"no progress on {topics} for {health.stalled_for:.0f} s; try `subtone doctor`"
        if health.is_hopeless():
            _exit_on(SubtoneError(stall))
        log.error("Unhealthy: %s", stall)


def _exit_on(error: Exception) -> NoReturn:
    if isinstance(error, SubtoneError):
        log.error("Stopping: %s", error)
    elif isinstance(error, KafkaError):
        log.error("Stopping: %s. `subtone doctor` can tell why Kafka refused or did not answer.", error)
    else:
        # An unknown error's message may quote a user's text.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("Stopping on %s at\n%s", type(error).__name__, frames)
    logging.shutdown()
    # Unwinding would wait for deliveries that may never come.
    os._exit(1)


def _restart(reason: str) -> NoReturn:
    log.warning("%s; starting again", reason)
    logging.shutdown()
    os.execv(sys.executable, sys.orig_argv)
