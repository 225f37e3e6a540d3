"""Keeps a process's tasks in step with the model store, at a cost that follows the store's changes."""

from collections.abc import Sequence

from subtone_schemas.settings import Settings
from subtone_workers.runtime.changes import ChangeWatch
from subtone_workers.runtime.models.serving import FollowedTask
from subtone_workers.runtime.models.store import ModelStore

_RETRY_SECONDS = 30
"""Each try at a model that does not load reads its whole bundle."""


class StoreFollower:
    def __init__(self, settings: Settings, tasks: Sequence[FollowedTask]) -> None:
        self._tasks = tasks
        self._watch = ChangeWatch(ModelStore(settings.model_store_location).change_mark)

    def refresh(self) -> bool:
        """Return whether other models are now served. While the store stays as it is, this reads one small file."""
        if not self._may_have_changed():
            return False
        changes = [task.refresh() for task in self._tasks]
        if any(task.is_behind for task in self._tasks):
            self._watch.expire(_RETRY_SECONDS)
        return any(changes)

    def _may_have_changed(self) -> bool:
        try:
            return self._watch.may_have_changed()
        except OSError:
            # Each task then reports that the store is away.
            return True
