"""Loads the models that a process serves, and follows the store as it changes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from subtone_schemas.errors import SettingsMismatchError, SubtoneError
from subtone_schemas.events import event_type
from subtone_schemas.kinds import Kind, plural
from subtone_schemas.manifest import Manifest
from subtone_schemas.settings import Settings
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.runners.registry import find_runner
from subtone_workers.runtime.models.store import ModelStore
from subtone_workers.runtime.models.task_sections import warn_of_unused_sections

log = logging.getLogger(__name__)
_PROBE_TITLE = "Is this the model that we should run?"
_PROBE_BODY = "<p>I think that it is. It has read the text, because the café's menu was in it &amp; it said so.</p>"


class ModelLoader:
    """Turns the store's bundles into runners."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.store = ModelStore(settings.model_store_location)

    def open(self, bundle: Bundle) -> Runner[Any]:
        """Make a bundle's runner, and prove that this process can take it all the way from raw text to a result."""
        manifest = bundle.manifest
        probe = event_type(manifest.kind)(title=_PROBE_TITLE, body=_PROBE_BODY)
        try:
            runner = find_runner(manifest.runner).load(bundle, self._settings)
            score([runner], [probe])
        except SubtoneError:
            raise
        except Exception as error:
            raise SubtoneError(f"it cannot label a text here: {type(error).__name__}: {error}") from None
        return runner

    def load(self, task: str, version: str | None) -> Runner[Any]:
        """With no version, load the starter model."""
        if not version:
            self.store.require(task)
        try:
            runner = self.open(self.store.bundle(task, version))
        except SubtoneError as error:
            error_type = SettingsMismatchError if isinstance(error, SettingsMismatchError) else SubtoneError
            raise error_type(f"model {task} {version or 'starter'}: {error}") from None
        if runner.task != task:
            raise SubtoneError(f"model {task} {version} was trained for the task {runner.task}")
        return runner

    def load_live(self, task: str) -> Runner[Any]:
        return self.load(task, self.store.state(task).live)

    def load_for_kind(self, kind: Kind, tasks: Sequence[str] | None = None) -> list[Runner[Any]]:
        """Load the live models of these tasks, which must be of this kind, or else of the kind's default tasks."""
        chosen_tasks = sorted(set(tasks or kind.tasks))
        if not chosen_tasks:
            raise SubtoneError(
                f"the kind {kind.name} has no default task; name one, or list its `tasks` under [kinds.{kind.name}]"
            )
        for task in chosen_tasks:
            check_kind(task, self.store.live_manifest(task).kind, kind)
        warn_of_unused_sections(self._settings)
        return [self.load_live(task) for task in chosen_tasks]


def check_kind(task: str, kind_of_task: str, wanted: Kind) -> None:
    if kind_of_task != wanted.name:
        raise SubtoneError(f"the task {task} labels {plural(kind_of_task)}, not {plural(wanted.name)}")


def kind_of_model(settings: Settings, manifest: Manifest) -> Kind:
    """Return the kind that a model labels, which the settings may have dropped since it was trained."""
    if manifest.kind not in settings.kind_names:
        raise SubtoneError(
            f"the model of the task {manifest.task} labels the kind {manifest.kind!r}, which is not in the settings; "
            f"add [kinds.{manifest.kind}] to subtone.toml"
        )
    return settings.kind(manifest.kind)


def choose_kind(settings: Settings, name: str | None, tasks: Sequence[str] | None) -> Kind:
    """Return the kind of this name, or without a name the one that all the tasks' live models label."""
    if name is not None:
        return settings.kind(name)
    if not tasks:
        raise SubtoneError("name a task, or a kind for its default tasks; `subtone models list` shows the tasks")
    store = ModelStore(settings.model_store_location)
    first, *others = map(store.live_manifest, tasks)
    for other in others:
        if other.kind != first.kind:
            raise SubtoneError(
                f"the task {first.task} labels {plural(first.kind)}, and {other.task} labels {plural(other.kind)}; "
                "run the tasks of one kind at a time"
            )
    return kind_of_model(settings, first)


def skipped_kind_warnings(settings: Settings) -> list[str]:
    """Tell of each kind in `[kinds]` that a default worker skips, unless `tasks = []` shows that this is meant."""
    warnings = []
    for name, entry in settings.kinds.items():
        if entry.tasks is None and not settings.kind(name).tasks:
            warnings.append(
                f"The kind {name} has no tasks, so a worker without --task skips it; "
                f'list them under [kinds.{name}], as tasks = ["NAME"]'
            )
    return warnings


@dataclass(frozen=True)
class Served:
    """A task's models at one moment."""

    live: Runner[Any]
    shadow: Runner[Any] | None = None


class FollowedTask:
    """Loads a task's new model before letting go of the old one, which goes on serving if the new one is broken."""

    def __init__(self, loader: ModelLoader, task: str) -> None:
        self.task = task
        self._loader = loader
        self._loaded: dict[str | None, Runner[Any]] = {}
        self._problem: str | None = None
        self.served = Served(self._load_newest_working())
        self.kind = self.served.live.manifest.kind
        self.refresh()

    @property
    def is_behind(self) -> bool:
        return self._problem is not None

    def refresh(self) -> bool:
        """Return whether other models are now served."""
        live = self.served.live
        shadow = None
        try:
            state = self._loader.store.state(self.task)
            live = self._load_replacement(state.live)
            if state.shadow:
                shadow = self._load_replacement(state.shadow)
            self._problem = None
        except (SubtoneError, OSError) as error:
            if str(error) != self._problem:
                log.error("Still serving %s %s: %s", self.task, live.version, error)
            self._problem = str(error)
        if live is not self.served.live:
            log.info("Now serving %s %s", self.task, live.version)
        has_changed = Served(live, shadow) != self.served
        self.served = Served(live, shadow)
        self._loaded = {version: runner for version, runner in self._loaded.items() if runner in (live, shadow)}
        return has_changed

    def _load_newest_working(self) -> Runner[Any]:
        """Start as a running worker would go on, so that a restart does not turn a bad bundle into an outage."""
        state = self._loader.store.state(self.task)
        errors = []
        for version in (state.live, *reversed(state.earlier)):
            try:
                self._loaded[version] = self._loader.load(self.task, version)
            except SubtoneError as error:
                # The live model is sound, and an older one that happens to fit the settings is not what was meant.
                if isinstance(error, SettingsMismatchError) and version == state.live:
                    raise
                errors.append(error)
            else:
                return self._loaded[version]
        raise errors[0]

    def _load_replacement(self, version: str | None) -> Runner[Any]:
        if version in self._loaded:
            return self._loaded[version]
        runner = self._loader.load(self.task, version)
        if runner.manifest.kind != self.kind:
            raise SubtoneError(f"model {self.task} {version} labels {runner.manifest.kind}s, not {self.kind}s")
        if runner.keeps_state != self.served.live.keeps_state:
            raise SubtoneError(f"model {self.task} {version} needs another sort of worker; restart this one")
        self._loaded[version] = runner
        return runner
