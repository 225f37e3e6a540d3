"""Finds the `[tasks.<name>]` tables that apply to no task, which is most often a typo."""

import logging
from collections.abc import Collection

from subtone_schemas.section import nearest_names
from subtone_schemas.settings import Settings
from subtone_workers.runtime.models.store import ModelStore

log = logging.getLogger(__name__)


def unused_section_warnings(settings: Settings, new_tasks: Collection[str] = ()) -> list[str]:
    """A table may be for a task that is yet to be trained, so it needs a near name or a key for serving to count."""
    tasks = set(new_tasks).union(*(kind.tasks for kind in settings.all_kinds))
    if settings.tasks.keys() <= tasks:
        return []
    tasks.update(ModelStore(settings.model_store_location).tasks())

    warnings = []
    for name, options in settings.tasks.items():
        if name in tasks:
            continue
        problem = f"[tasks.{name}] has no effect, as no task of that name has been trained"
        near_tasks = nearest_names(name, sorted(tasks), count=1)
        if near_tasks:
            warnings.append(f"{problem}; did you mean [tasks.{near_tasks[0]}]?")
        elif options.effort or options.thresholds or options.min_confidence is not None:
            warnings.append(f"{problem}; the tasks are {', '.join(sorted(tasks))}")
    return warnings


def warn_of_unused_sections(settings: Settings, new_tasks: Collection[str] = ()) -> None:
    for warning in unused_section_warnings(settings, new_tasks):
        log.warning("%s", warning)
