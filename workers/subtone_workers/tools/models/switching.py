"""Changes the model store. Each change first loads its model, so that workers never get one that they cannot run."""

from pathlib import Path

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import Manifest
from subtone_schemas.settings import Settings
from subtone_workers.runtime.models.folders import read_bundle
from subtone_workers.runtime.models.history import Entry
from subtone_workers.runtime.models.serving import ModelLoader
from subtone_workers.tools.models.versions import name_of


def promote(settings: Settings, task: str, version: str | None) -> Entry:
    """With no version, make the starter model live."""
    loader = ModelLoader(settings)
    loader.store.require(task)
    _require_loadable(loader, task, version)
    return loader.store.record(task, "promote", version)


def set_shadow(settings: Settings, task: str, version: str | None) -> Entry:
    """With no version, stop shadowing."""
    loader = ModelLoader(settings)
    loader.store.require(task)
    if version:
        _require_loadable(loader, task, version)
    return loader.store.record(task, "shadow", version)


def roll_back(settings: Settings, task: str) -> Entry:
    loader = ModelLoader(settings)
    loader.store.require(task)

    def check_target(before: Entry, after: Entry) -> None:
        try:
            loader.load(task, after.live)
        except SubtoneError as error:
            remedy = f"{name_of(before.live)} stays live; choose another with `subtone models promote`"
            raise SubtoneError(f"cannot roll back to {error}. {remedy}") from None

    return loader.store.record(task, "rollback", None, check=check_target)


def add_bundle(settings: Settings, folder: Path) -> Manifest:
    bundle = read_bundle(folder)
    loader = ModelLoader(settings)
    loader.open(bundle)
    loader.store.add(bundle)
    return bundle.manifest


def _require_loadable(loader: ModelLoader, task: str, version: str | None) -> None:
    if version and version not in loader.store.versions(task):
        raise SubtoneError(f"{task} has no version {version}; `subtone models list` shows them")
    loader.load(task, version)
