"""Measures a model's CPU time against that of a starter model, so that the figure holds on any machine."""

import time
from collections.abc import Sequence
from typing import Any

from subtone_schemas.events import Event
from subtone_schemas.kinds import BUILT_IN_KINDS
from subtone_schemas.manifest import Manifest
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.base import Runner
from subtone_workers.runtime.models.serving import ModelLoader
from subtone_workers.runtime.models.store import ModelStore

_TIMED_RUNS = 5
_MAX_TIMED_EVENTS = 2000


def relative_cost(model: Runner[Any], events: Sequence[Event], loader: ModelLoader) -> float:
    """Return the model's CPU time, as a multiple of its slowest reference's on the same texts."""
    starters = [loader.load(task, None) for task in reference_tasks(model.manifest, loader.store)]
    seconds = _cpu_seconds(model, events)
    return seconds / max(_cpu_seconds(starter, events) for starter in starters)


def reference_tasks(manifest: Manifest, store: ModelStore) -> list[str]:
    """Return the tasks whose starter models a model is timed against.

    That is the first default task of its kind. A kind with no starter model of the same runner may hold long texts or
    short ones, so it gets the reference of every kind that has one.
    """
    reference_by_kind = {}
    for kind, entry in BUILT_IN_KINDS.items():
        if entry.tasks and store.manifest(entry.tasks[0], None).runner == manifest.runner:
            reference_by_kind[kind] = entry.tasks[0]
    if manifest.kind in reference_by_kind:
        return [reference_by_kind[manifest.kind]]
    return list(reference_by_kind.values())


def _cpu_seconds(model: Runner[Any], events: Sequence[Event]) -> float:
    durations = []
    for _ in range(_TIMED_RUNS):
        start = time.thread_time()
        score([model], events[:_MAX_TIMED_EVENTS])
        durations.append(time.thread_time() - start)
    return min(durations)
