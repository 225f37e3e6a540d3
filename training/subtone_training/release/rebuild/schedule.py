"""Repeats a rebuild, and shows the last outcome as metrics."""

import logging
import time
from collections.abc import Callable
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_training.release.rebuild.run import RebuildOutcome
from subtone_workers.runtime.health import serve_http
from subtone_workers.runtime.metrics import new_registry

log = logging.getLogger(__name__)


class _RebuildMetrics:
    def __init__(self, task: str, registry: CollectorRegistry) -> None:
        self._task = task
        self._outcome = Gauge(
            "subtone_rebuild_outcome", "1 for the last rebuild's outcome", ["task", "outcome"], registry=registry
        )
        self._ended_at = Gauge(
            "subtone_rebuild_timestamp_seconds", "When the last rebuild ended", ["task"], registry=registry
        )
        self._duration = Gauge("subtone_rebuild_duration_seconds", "How long it took", ["task"], registry=registry)

    def record(self, outcome: RebuildOutcome, seconds: float) -> None:
        for possible_outcome in get_args(RebuildOutcome):
            self._outcome.labels(self._task, possible_outcome).set(possible_outcome == outcome)
        self._ended_at.labels(self._task).set_to_current_time()
        self._duration.labels(self._task).set(seconds)


def repeat(task: str, rebuild: Callable[[], RebuildOutcome], period_seconds: float, settings: Settings) -> None:
    """Start a rebuild once in each period, until the process is stopped."""
    registry = new_registry()
    metrics = _RebuildMetrics(task, registry)
    serve_http(settings.metrics_host, settings.metrics_port, registry, {"/healthz": lambda: True})
    while True:
        started = time.monotonic()
        try:
            outcome = rebuild()
        except (SubtoneError, OSError) as error:
            outcome = "failed"
            log.error("The rebuild failed, and will run again: %s", error)
        metrics.record(outcome, time.monotonic() - started)
        time.sleep(max(0, started + period_seconds - time.monotonic()))
