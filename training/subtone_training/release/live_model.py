"""A task's live model and its kind. It imports no training library, so that a command can fail quickly."""

from typing import NamedTuple

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import Manifest
from subtone_schemas.settings import Settings
from subtone_workers.runtime.models.folders import starter_tasks
from subtone_workers.runtime.models.serving import kind_of_model
from subtone_workers.runtime.models.store import ModelStore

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
    chosen = settings.tasks[task].kind
    if live:
        if chosen and chosen != live.kind:
            raise SubtoneError(f"the task {task} labels {live.kind}s; choose another name for one on {chosen}s")
        return kind_of_model(settings, live).name
    if chosen:
        return chosen
    for kind in settings.all_kinds:
        if task in kind.tasks:
            return kind.name
    return _DEFAULT_KIND
