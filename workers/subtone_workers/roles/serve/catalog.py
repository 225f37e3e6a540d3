"""The tasks that the server answers for, and the choice that a request makes among them."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import Kind, plural
from subtone_schemas.settings import Settings
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.runners.registry import find_runner
from subtone_workers.roles.serve.replies import RequestError
from subtone_workers.runtime.models.serving import FollowedTask, ModelLoader, kind_of_model
from subtone_workers.runtime.models.task_sections import warn_of_unused_sections

log = logging.getLogger(__name__)
SECONDS_BETWEEN_SEARCHES = 2.0
"""Bounds what requests for unknown tasks cost the store."""


class Choice(NamedTuple):
    """The models that were live when a request arrived."""

    kind: Kind
    runners: tuple[Runner[Any], ...]


class _Entry(NamedTuple):
    kind: Kind
    task: FollowedTask


class Catalog:
    """Without `tasks`, it holds every task of the store, and finds a new one when that is first asked for."""

    def __init__(self, settings: Settings, tasks: Sequence[str] | None) -> None:
        self.followed: list[FollowedTask] = []
        """It only ever grows."""
        self._settings = settings
        self._loader = ModelLoader(settings)
        self._is_fixed = bool(tasks)
        self._entries: dict[str, _Entry] = {}
        self._stateful_tasks: set[str] = set()
        self._problems: dict[str, str] = {}
        self._searching = asyncio.Lock()
        self._searched_at = -math.inf

        for task in sorted(set(tasks or ())):
            if self._keeps_state(task):
                raise SubtoneError(_needs_a_stream(task))
            self._add(task)
        if not tasks:
            self._search_store()
        warn_of_unused_sections(settings)

    @property
    def kind_by_task(self) -> dict[str, Kind]:
        return {task: entry.kind for task, entry in sorted(self._entries.items())}

    def default_tasks(self, kind_name: str) -> Sequence[str]:
        if kind_name not in self._settings.kind_names:
            message = f"there is no such kind; the kinds are {', '.join(self._settings.kind_names)}"
            raise RequestError(HTTPStatus.NOT_FOUND, "unknown_kind", message)
        return self._settings.kind(kind_name).tasks

    async def choose(self, tasks: Sequence[str], kind_name: str | None = None) -> Choice:
        entries = []
        for task in sorted(set(tasks)):
            entries.append(self._entries.get(task) or await self._find_new(task))
        kind_name = kind_name or entries[0].kind.name
        for entry in entries:
            if entry.kind.name != kind_name:
                message = f"the task {entry.task.task} labels {plural(entry.kind.name)}, not {plural(kind_name)}"
                raise RequestError(HTTPStatus.BAD_REQUEST, "wrong_kind", message)
        return Choice(entries[0].kind, tuple(entry.task.served.live for entry in entries))

    async def _find_new(self, task: str) -> _Entry:
        if not self._is_fixed:
            # A client that goes away must not free the lock while the thread still loads.
            await asyncio.shield(self._search_if_due())
        if task in self._entries:
            return self._entries[task]
        if task in self._stateful_tasks:
            raise RequestError(HTTPStatus.BAD_REQUEST, "stateful_task", _needs_a_stream(task))
        if task in self._problems:
            message = f"no model of {task} can be loaded; the server's log says why"
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "model_unavailable", message)
        message = f"there is no task {task!r} here; the tasks are {', '.join(self.kind_by_task)}"
        raise RequestError(HTTPStatus.NOT_FOUND, "unknown_task", message)

    async def _search_if_due(self) -> None:
        async with self._searching:
            if time.monotonic() < self._searched_at + SECONDS_BETWEEN_SEARCHES:
                return
            try:
                await asyncio.to_thread(self._search_store)
            except (SubtoneError, OSError) as error:
                log.error("Cannot look for new tasks: %s", error)
            self._searched_at = time.monotonic()

    def _search_store(self) -> None:
        for task in self._loader.store.tasks():
            if task in self._entries or task in self._stateful_tasks:
                continue
            try:
                if self._keeps_state(task):
                    self._stateful_tasks.add(task)
                else:
                    self._add(task)
            except (SubtoneError, OSError) as error:
                if str(error) != self._problems.get(task):
                    log.warning("Not serving %s: %s", task, error)
                self._problems[task] = str(error)

    def _keeps_state(self, task: str) -> bool:
        """Tell it from the manifest, since such a model takes long to load."""
        try:
            return find_runner(self._loader.store.live_manifest(task).runner).keeps_state
        except (SubtoneError, OSError):
            # Loading will say what is wrong, or fall back on an earlier version.
            return False

    def _add(self, name: str) -> None:
        task = FollowedTask(self._loader, name)
        runner = task.served.live
        if runner.keeps_state:
            raise SubtoneError(_needs_a_stream(name))
        kind = kind_of_model(self._settings, runner.manifest)
        # Replaced as a whole, since the event loop reads it meanwhile.
        self._entries = self._entries | {name: _Entry(kind, task)}
        self.followed.append(task)
        log.info("Serving %s %s", name, runner.version)


def _needs_a_stream(task: str) -> str:
    return f"{task} compares each event with earlier ones, so it needs `subtone worker` or `subtone label`"
