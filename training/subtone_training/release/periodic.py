"""Repeats a rebuild, and shows the last outcome as metrics."""

import logging
import time
from collections.abc import Callable
from typing import get_args

from prometheus_client import Gauge

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_training.release.rebuild import Outcome
from subtone_workers.runtime.health import serve_http
from subtone_workers.runtime.metrics import new_registry

log = logging.getLogger(__name__)


def repeat(task: str, rebuild: Callable[[], Outcome], seconds: float, settings: Settings) -> None:
    registry = new_registry()
    outcomes = Gauge(
        "subtone_rebuild_outcome", "1 for the last rebuild's outcome", ["task", "outcome"], registry=registry
    )
    ended = Gauge("subtone_rebuild_timestamp_seconds", "When the last rebuild ended", ["task"], registry=registry)
    took = Gauge("subtone_rebuild_duration_seconds", "How long it took", ["task"], registry=registry)
    serve_http(settings.metrics_host, settings.metrics_port, registry, {"/healthz": lambda: True})
    while True:
        started = time.monotonic()
        try:
            outcome = rebuild()
        except (SubtoneError, OSError) as error:
            outcome = "failed"
            log.error("The rebuild failed, and will run again: %s", error)
        for each in get_args(Outcome):
            outcomes.labels(task, each).set(each == outcome)
        ended.labels(task).set_to_current_time()
        took.labels(task).set(time.monotonic() - started)
        time.sleep(max(0, started + seconds - time.monotonic()))
