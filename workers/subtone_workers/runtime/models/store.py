"""The model store: immutable versions, and per task a history whose newest entry says which are in use."""

import re
import uuid
from collections.abc import Callable

import msgspec

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import NAME_PATTERN, Manifest
from subtone_schemas.section import nearest_names
from subtone_workers.core.bundle import MANIFEST, Bundle, read_manifest
from subtone_workers.core.decoding.dates import now
from subtone_workers.runtime.changes import ChangeMark
from subtone_workers.runtime.models.folders import STARTERS, starter_tasks
from subtone_workers.runtime.models.history import EMPTY_HISTORY, HISTORY_FORMAT, Action, Entry, next_entry
from subtone_workers.runtime.models.lock import locked
from subtone_workers.runtime.storage import Folder

# File managers, editors and sync tools leave files of their own, so only these names count.
_ENTRY_NAME = re.compile(r"\d{8,}-[0-9a-f]+\.json")
_MANIFEST_PATH = re.compile(rf"(?P<version>{NAME_PATTERN})/{re.escape(MANIFEST)}")


def check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise SubtoneError(f"{name!r} is no valid name: use up to 64 letters, digits, - and _")
    return name


def _next_entry_name(names: list[str]) -> str:
    """Entries are counted, not timed, so clocks do not matter."""
    last_number = 0
    if names:
        last_number = int(names[-1].partition("-")[0])
    return f"{last_number + 1:08d}-{uuid.uuid4().hex[:8]}.json"


class ModelStore:
    """A task with no live version in the store is served by the starter model in the package."""

    def __init__(self, location: str) -> None:
        self._folder = Folder(location)
        self.change_mark = ChangeMark(self._folder, "last.change")

    def tasks(self) -> list[str]:
        tasks = set(starter_tasks())
        for name, info in self._folder.list().items():
            if not info.is_file and re.fullmatch(NAME_PATTERN, name) and self.versions(name):
                tasks.add(name)
        return sorted(tasks)

    def require(self, task: str) -> None:
        if task in starter_tasks() or self.versions(task):
            return
        tasks = self.tasks()
        advice = f"`subtone train FILE --task {task}` makes it"
        for nearest in nearest_names(task, tasks, count=1):
            advice = f"Did you mean {nearest}?"
        raise SubtoneError(f"there is no task {task!r}; the tasks are {', '.join(tasks)}. {advice}")

    def versions(self, task: str) -> list[str]:
        files = self._list(f"{check_name(task)}/versions", recursive=True)
        manifests = filter(None, map(_MANIFEST_PATH.fullmatch, files))
        return [manifest["version"] for manifest in manifests]

    def history(self, task: str) -> list[Entry]:
        return [self._read_entry(task, name) for name in self._entry_names(task)]

    def state(self, task: str) -> Entry:
        return self._newest(task, self._entry_names(task))

    def manifest(self, task: str, version: str | None) -> Manifest:
        return read_manifest(self._read_file(task, version, MANIFEST))

    def live_manifest(self, task: str) -> Manifest:
        return self.manifest(task, self.state(task).live)

    def bundle(self, task: str, version: str | None) -> Bundle:
        return Bundle.read(lambda name: self._read_file(task, version, name))

    def add(self, bundle: Bundle) -> None:
        task = check_name(bundle.manifest.task)
        version = check_name(bundle.manifest.version)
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
            entry = next_entry(state, task, action, version, now(), has_starter=task in starter_tasks())
            entry = msgspec.structs.replace(entry, note=note, figures=figures or {}, fingerprint=fingerprint)
            if check:
                check(state, entry)
            lease.require()
            self._folder.write(f"{task}/history/{_next_entry_name(names)}", msgspec.json.encode(entry))
        self.change_mark.set()
        return entry

    def _entry_names(self, task: str) -> list[str]:
        return list(filter(_ENTRY_NAME.fullmatch, self._list(f"{check_name(task)}/history")))

    def _list(self, name: str, *, recursive: bool = False) -> list[str]:
        try:
            return list(self._folder.list(name, recursive=recursive))
        except NotADirectoryError:
            return []

    def _newest(self, task: str, names: list[str]) -> Entry:
        if not names:
            return EMPTY_HISTORY
        return self._read_entry(task, names[-1])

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
            newest = max(self.versions(task))
            raise SubtoneError(
                f"{task} has no live model: its version {newest} is stored, but is not live. "
                f"`subtone models history --task {task}` shows whether it was refused. "
                f"Train again, or run: subtone models promote {newest} --task {task}"
            )
        return (STARTERS / task / name).read_bytes()
