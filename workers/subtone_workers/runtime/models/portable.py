"""All that it takes to serve some models again in another process, with no store and no settings file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.runners.registry import find_runner
from subtone_workers.runtime.models.serving import ModelLoader

_SETTINGS_THAT_RUNNERS_READ = ("effort", "tagger", "change")
"""Beside the tasks' own tables. Naming what travels keeps out every login and address, also those added later."""


@dataclass(frozen=True)
class PortableModels:
    kind: Kind
    bundles: list[Bundle]
    settings: Settings

    def open(self) -> list[Runner[Any]]:
        return [find_runner(bundle.manifest.runner).load(bundle, self.settings) for bundle in self.bundles]


class LoadedModels(NamedTuple):
    runners: list[Runner[Any]]
    portable: PortableModels


class _KeepingLoader(ModelLoader):
    """A runner lets go of its bundle, and by the time it is wanted the store may have changed or be out of reach."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.bundles: list[Bundle] = []

    def open(self, bundle: Bundle) -> Runner[Any]:
        self.bundles.append(bundle)
        return super().open(bundle)


def load_portable(settings: Settings, kind: Kind, tasks: Sequence[str] | None) -> LoadedModels:
    """As `ModelLoader.load_for_kind`."""
    loader = _KeepingLoader(settings)
    runners = loader.load_for_kind(kind, tasks)
    values = {name: getattr(settings, name) for name in _SETTINGS_THAT_RUNNERS_READ}
    values["tasks"] = {runner.task: settings.tasks[runner.task] for runner in runners if runner.task in settings.tasks}
    return LoadedModels(runners, PortableModels(kind, loader.bundles, Settings().model_copy(update=values)))
