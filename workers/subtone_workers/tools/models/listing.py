"""Reads the model store's versions, histories and cards, without loading a model."""

import msgspec

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.bundle import CARD
from subtone_workers.runtime.models.folders import starter_tasks
from subtone_workers.runtime.models.history import Entry
from subtone_workers.runtime.models.store import ModelStore
from subtone_workers.tools.models.versions import name_of, version_named


class VersionRow(msgspec.Struct):
    """If the version's manifest cannot be read, `recipe` says why."""

    task: str
    version: str
    role: str | None
    kind: str | None
    recipe: str
    auc: float | None


def list_versions(settings: Settings) -> list[VersionRow]:
    store = ModelStore(settings.model_store_location)
    rows = []
    for task in store.tasks():
        roles = _roles_by_version(store, task)
        if task in starter_tasks():
            rows.append(_describe(store, task, None, roles.get(None)))
        for version in store.versions(task):
            rows.append(_describe(store, task, version, roles.get(version)))
    return rows


def read_history(settings: Settings, task: str) -> list[Entry]:
    store = ModelStore(settings.model_store_location)
    store.require(task)
    return store.history(task)


def read_card(settings: Settings, task: str, version_name: str | None) -> str:
    """Without a version's name, return the live model's card."""
    store = ModelStore(settings.model_store_location)
    store.require(task)
    if version_name:
        version = version_named(version_name)
    else:
        version = store.state(task).live
    return store.bundle(task, version).file(CARD).decode()


def _roles_by_version(store: ModelStore, task: str) -> dict[str | None, str]:
    state = store.state(task)
    roles = {entry.version: "refused" for entry in store.history(task) if entry.action == "refuse"}
    if state.shadow:
        roles[state.shadow] = "shadow"
    roles[state.live] = "live"
    return roles


def _describe(store: ModelStore, task: str, version: str | None, role: str | None) -> VersionRow:
    try:
        manifest = store.manifest(task, version)
    except SubtoneError as error:
        return VersionRow(task, name_of(version), role, kind=None, recipe=str(error), auc=None)
    return VersionRow(task, name_of(version), role, manifest.kind, manifest.recipe, manifest.scores.get("auc"))
