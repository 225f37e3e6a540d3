"""Chooses the models that a process serves, and follows the store as it changes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import EVENT_TYPES, Kind
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.classifier import Model
from subtone_workers.core.runners.pairs.runner import PairsModel
from subtone_workers.runtime.models.store import ModelStore, starter_tasks

log = logging.getLogger(__name__)
_PROBE_TITLE = "Is this the model that we should run?"
_PROBE_BODY = "<p>I think that it is. It has read the text, because the café's menu was in it &amp; it said so.</p>"


def tasks_of_kind(store: ModelStore, tasks: Sequence[str] | None, kind: Kind) -> list[str]:
    """Return the tasks asked for, which must be of this kind, or else the kind's default ones."""
    if not tasks:
        return [task for task in starter_tasks() if store.manifest(task, None).kind == kind]
    for task in tasks:
        if (its_kind := store.manifest(task, store.state(task).live).kind) != kind:
            raise SubtoneError(f"the task {task} labels {its_kind}s, not {kind}s")
    return sorted(set(tasks))


def open_model(bundle: Bundle) -> Model:
    """Load a bundle, and prove that this process can take it all the way from raw text to a result."""
    manifest = bundle.manifest
    event = EVENT_TYPES[manifest.kind](title=_PROBE_TITLE, body=_PROBE_BODY)
    try:
        model = {"classifier": Model, "pairs": PairsModel}[manifest.runner](bundle)
        score([model], [event])
    except SubtoneError:
        raise
    except Exception as error:
        raise SubtoneError(f"it cannot label a text here: {type(error).__name__}: {error}") from None
    return model


def load_model(store: ModelStore, task: str, version: str | None) -> Model:
    try:
        model = open_model(store.bundle(task, version))
    except SubtoneError as error:
        raise SubtoneError(f"model {task} {version or 'starter'}: {error}") from None
    if model.manifest.task != task:
        raise SubtoneError(f"model {task} {version} was trained for the task {model.manifest.task}")
    return model


def live_models(store: ModelStore, tasks: Sequence[str] | None, kind: Kind) -> list[Model]:
    return [load_model(store, task, store.state(task).live) for task in tasks_of_kind(store, tasks, kind)]


@dataclass(frozen=True)
class Served:
    """A task's models at one moment."""

    live: Model
    shadow: Model | None = None


class FollowedTask:
    """Loads a task's new model before letting go of the old one, which goes on serving if the new one is unsound."""

    def __init__(self, store: ModelStore, task: str) -> None:
        self._store, self.task = store, task
        self._loaded: dict[str | None, Model] = {}
        self._problem: str | None = None
        self.served = Served(self._newest_sound())
        self.kind = self.served.live.manifest.kind
        self.refresh()

    @property
    def is_behind(self) -> bool:
        return self._problem is not None

    def refresh(self) -> None:
        live, shadow = self.served.live, None
        try:
            state = self._store.state(self.task)
            live = self._load(state.live)
            shadow = self._load(state.shadow) if state.shadow else None
            self._problem = None
        except (SubtoneError, OSError) as error:
            if str(error) != self._problem:
                log.error("Still serving %s %s: %s", self.task, live.manifest.version, error)
            self._problem = str(error)
        if live is not self.served.live:
            log.info("Now serving %s %s", self.task, live.manifest.version)
        self.served = Served(live, shadow)
        self._loaded = {version: model for version, model in self._loaded.items() if model in (live, shadow)}

    def _newest_sound(self) -> Model:
        """Start as a running worker would go on, so that a restart does not turn a bad bundle into an outage."""
        state = self._store.state(self.task)
        problems = []
        for version in (state.live, *reversed(state.earlier)):
            try:
                self._loaded[version] = load_model(self._store, self.task, version)
            except SubtoneError as error:
                problems.append(error)
            else:
                return self._loaded[version]
        raise problems[0]

    def _load(self, version: str | None) -> Model:
        if version not in self._loaded:
            model = load_model(self._store, self.task, version)
            if model.manifest.kind != self.kind:
                raise SubtoneError(f"model {self.task} {version} labels {model.manifest.kind}s, not {self.kind}s")
            self._loaded[version] = model
        return self._loaded[version]
