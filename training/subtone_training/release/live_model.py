"""A task's live model and its kind. It imports no training library, so that a command can fail quickly."""

import logging
from typing import NamedTuple

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import BUILT_IN_KINDS, plural
from subtone_schemas.manifest import Manifest
from subtone_schemas.settings import Settings
from subtone_workers.runtime.models.folders import starter_tasks
from subtone_workers.runtime.models.serving import kind_of_model
from subtone_workers.runtime.models.store import ModelStore

log = logging.getLogger(__name__)
_DEFAULT_KIND = "text"


class LiveModel(NamedTuple):
    """A task's live model, as it was when a command began."""

    version: str | None
    """None stands for the starter model, if the task has one."""
    manifest: Manifest | None
    """None for a new task."""

    @classmethod
    def find(cls, store: ModelStore, task: str) -> "LiveModel":
        version = store.state(task).live
        if not version and task not in starter_tasks():
            return cls(version=None, manifest=None)
        return cls(version, store.manifest(task, version))


def kind_name_of(task: str, settings: Settings, live: Manifest | None) -> str:
    chosen = _chosen_kind(task, settings)
    if not live:
        return chosen or _DEFAULT_KIND
    if chosen and chosen != live.kind:
        message = f"the task {task} labels {plural(live.kind)}; choose another name for one on {plural(chosen)}"
        if task not in starter_tasks():
            message += f", or delete the folder {task} in the model store to drop its models and start anew"
        raise SubtoneError(message)
    return kind_of_model(settings, live).name


def warn_of_default_kind(task: str, settings: Settings, live: Manifest | None) -> None:
    """A task keeps its first kind, and someone who has kinds of their own has likely forgotten to name one."""
    own_kinds = [name for name in settings.kinds if name not in BUILT_IN_KINDS]
    if live or _chosen_kind(task, settings) or not own_kinds:
        return
    log.warning("%s will label the kind %s. For %s, give --kind", task, _DEFAULT_KIND, " or ".join(own_kinds))


def _chosen_kind(task: str, settings: Settings) -> str | None:
    if settings.tasks[task].kind:
        return settings.tasks[task].kind
    for kind in settings.all_kinds:
        if task in kind.tasks:
            return kind.name
    return None
