"""The model store: immutable versions, and per task a history whose newest entry says which are in use."""

import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import NAME_PATTERN, Manifest
from subtone_schemas.tasks import CHANGE
from subtone_workers.core.bundle import MANIFEST, Bundle, read_manifest
from subtone_workers.core.decoding.dates import now
from subtone_workers.runtime.models.lock import locked
from subtone_workers.runtime.storage import Folder

STARTERS = Path(__file__).parents[2] / "starters"
HISTORY_FORMAT = 1
Action = Literal["train", "promote", "refuse", "shadow", "rollback"]
# File managers, editors and sync tools leave files of their own, so only these names count.
_ENTRY_NAME = re.compile(r"\d{8,}-[0-9a-f]+\.json")
_MANIFEST_PATH = re.compile(rf"({NAME_PATTERN})/{re.escape(MANIFEST)}")


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One change. It holds the whole state, so writing this one file is an atomic switch."""

    format: int = HISTORY_FORMAT
    action: Action
    at: str
    version: str | None
    live: str | None
    """None stands for the starter model."""
    shadow: str | None
    earlier: tuple[str | None, ...]
    """The versions that were live before, for rollbacks."""
    note: str = ""
    figures: dict[str, float] = {}
    fingerprint: str = ""
    """Of the labels and settings that a training had, so that a rebuild can tell if anything is new."""


_UNTOUCHED = Entry(action="promote", at="", version=None, live=None, shadow=None, earlier=())


class LiveModelChangedError(SubtoneError):
    """Another model became live after a decision was made, so the decision no longer holds."""


def _after(state: Entry, task: str, action: Action, version: str | None) -> Entry:
    """Return the state that an action leads to."""
    live = state.live
    shadow = state.shadow
    earlier = state.earlier
    if action == "rollback":
        if not earlier:
            raise SubtoneError(f"{task} has no earlier model to go back to")
        version = live = earlier[-1]
        earlier = earlier[:-1]
    elif action == "shadow":
        shadow = version
    elif action != "refuse" and version != live:
        if live or task in starter_tasks():
            earlier += (live,)
        live = version
        if shadow == version:
            shadow = None
    return Entry(action=action, at=now(), version=version, live=live, shadow=shadow, earlier=earlier)


def check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise SubtoneError(f"{name!r} is no valid name: use up to 64 letters, digits, - and _")
    return name


def starter_tasks() -> list[str]:
    return sorted(path.parent.name for path in STARTERS.glob(f"*/{MANIFEST}"))


class ModelStore:
    """A task with no live version in the store is served by the starter model in the package."""

    def __init__(self, location: str) -> None:
        self._folder = Folder(location)

    def tasks(self) -> list[str]:
        folders = (name for name, info in self._folder.list().items() if not info.is_file)
        stored = (task for task in folders if re.fullmatch(NAME_PATTERN, task) and self.versions(task))
        return sorted({*starter_tasks(), *stored})

    def require(self, task: str) -> None:
        if task == CHANGE:
            raise SubtoneError("change has no model, and needs a process of its own: subtone worker --task change")
        if task not in starter_tasks() and not self.versions(task):
            raise SubtoneError(f"there is no task {task!r}; the tasks are {', '.join([*self.tasks(), CHANGE])}")

    def versions(self, task: str) -> list[str]:
        files = self._list(f"{check_name(task)}/versions", recursive=True)
        return [found[1] for name in files if (found := _MANIFEST_PATH.fullmatch(name))]

    def history(self, task: str) -> list[Entry]:
        return [self._read_entry(task, name) for name in self._entry_names(task)]

    def state(self, task: str) -> Entry:
        return self._newest(task, self._entry_names(task))

    def manifest(self, task: str, version: str | None) -> Manifest:
        return read_manifest(self._read_file(task, version, MANIFEST))

    def bundle(self, task: str, version: str | None) -> Bundle:
        return Bundle.read(lambda name: self._read_file(task, version, name))

    def add(self, bundle: Bundle) -> None:
        task, version = check_name(bundle.manifest.task), check_name(bundle.manifest.version)
        if version in self.versions(task):
            raise SubtoneError(f"{task} already has a version {version}")
        bundle.write(lambda name, content: self._folder.write(f"{task}/versions/{version}/{name}", content))

    def record(
        self,
        task: str,
        action: Action,
        version: str | None,
        note: str = "",
        figures: dict[str, float] | None = None,
        fingerprint: str = "",
        *,
        check: Callable[[Entry, Entry], None] | None = None,
    ) -> Entry:
        """Apply an action to the task's state. `check` sees the states before and after, and raises to prevent it."""
        with locked(self._folder, f"{check_name(task)}/locks") as lease:
            names = self._entry_names(task)
            state = self._newest(task, names)
            entry = _after(state, task, action, version)
            entry = msgspec.structs.replace(entry, note=note, figures=figures or {}, fingerprint=fingerprint)
            if check:
                check(state, entry)
            # Entries are counted, not timed, so clocks do not matter.
            number = int(names[-1].partition("-")[0]) + 1 if names else 1
            lease.require()
            self._folder.write(f"{task}/history/{number:08d}-{uuid.uuid4().hex[:8]}.json", msgspec.json.encode(entry))
        return entry

    def _entry_names(self, task: str) -> list[str]:
        return list(filter(_ENTRY_NAME.fullmatch, self._list(f"{check_name(task)}/history")))

    def _list(self, name: str, *, recursive: bool = False) -> list[str]:
        try:
            return list(self._folder.list(name, recursive=recursive))
        except NotADirectoryError:
            return []

    def _newest(self, task: str, names: list[str]) -> Entry:
        return self._read_entry(task, names[-1]) if names else _UNTOUCHED

    def _read_entry(self, task: str, name: str) -> Entry:
        try:
            entry = msgspec.json.decode(self._folder.read(f"{task}/history/{name}"), type=Entry)
        except ValueError as error:
            raise SubtoneError(f"the model store's {task}/history/{name} cannot be read: {error}") from None
        if entry.format != HISTORY_FORMAT:
            raise SubtoneError(f"the history of {task} has format {entry.format}; upgrade Subtone to read it")
        return entry

    def _read_file(self, task: str, version: str | None, name: str) -> bytes:
        if version:
            return self._folder.read(f"{check_name(task)}/versions/{check_name(version)}/{name}")
        if task not in starter_tasks():
            self.require(task)
            raise SubtoneError(
                f"{task} has no starter model; promote one of its versions with `subtone models promote`"
            )
        return (STARTERS / task / name).read_bytes()
