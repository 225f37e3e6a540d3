"""Commands that look at and steer the model store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from subtone_workers.cli.options import AsJson, Task, settings_of
from subtone_workers.runtime.terminal import print_json, print_table

if TYPE_CHECKING:
    from subtone_workers.runtime.models.history import Action, Entry
    from subtone_workers.runtime.models.store import ModelStore

STARTER = "starter"
Version = Annotated[str, typer.Argument(help=f"A version from `subtone models list`, or `{STARTER}`.")]


def add_commands(app: typer.Typer) -> None:
    models = typer.Typer(help="List, promote, shadow and roll back models.", no_args_is_help=True)
    models.command("list")(list_models)
    for command in (history, card, promote, shadow, rollback, add):
        models.command()(command)
    app.add_typer(models, name="models")


def _store(context: typer.Context, task: str | None = None) -> "ModelStore":
    from subtone_workers.runtime.models.store import ModelStore

    store = ModelStore(settings_of(context).model_store_location)
    if task:
        store.require(task)
    return store


def list_models(context: typer.Context, as_json: AsJson = False) -> None:
    """Show every task's versions."""
    from subtone_schemas.errors import SubtoneError
    from subtone_workers.runtime.models.folders import starter_tasks

    store, rows = _store(context), []
    for task in store.tasks():
        state = store.state(task)
        roles = {entry.version: "refused" for entry in store.history(task) if entry.action == "refuse"}
        roles |= ({state.shadow: "shadow"} if state.shadow else {}) | {state.live: "live"}
        for version in [*([None] if task in starter_tasks() else []), *store.versions(task)]:
            row: dict[str, object] = {"task": task, "version": version or STARTER, "role": roles.get(version)}
            try:
                manifest = store.manifest(task, version)
                row |= {"kind": manifest.kind, "recipe": manifest.recipe, "auc": manifest.scores.get("auc")}
            except SubtoneError as error:
                row |= {"kind": None, "recipe": str(error), "auc": None}
            rows.append(row)
    if as_json:
        print_json(rows)
    else:
        print_table(
            ["Task", "Version", "Role", "Kind", "Recipe", "AUC on its own folds"], (list(row.values()) for row in rows)
        )


def history(context: typer.Context, task: Task, as_json: AsJson = False) -> None:
    """Show what was promoted, refused and rolled back, and why."""
    entries = _store(context, task).history(task)
    if as_json:
        print_json(entries)
    else:
        rows = ((each.at, each.action, each.version, each.live or STARTER, each.note) for each in entries)
        print_table(["When", "Action", "Version", "Then live", "Note"], rows)


def card(
    context: typer.Context,
    task: Task,
    version: Annotated[str | None, typer.Argument(help="Default: the live one.")] = None,
) -> None:
    """Print a model's card."""
    from subtone_workers.core.bundle import CARD

    store = _store(context, task)
    print(store.bundle(task, None if version == STARTER else version or store.state(task).live).file(CARD).decode())


def promote(context: typer.Context, version: Version, task: Task) -> None:
    """Make a version live. Workers follow within seconds."""
    _switch(context, task, "promote", None if version == STARTER else version)


def shadow(
    context: typer.Context, version: Annotated[str, typer.Argument(help="A version, or `off`.")], task: Task
) -> None:
    """Have workers score a sample with a version, and count its agreement with the live one."""
    _switch(context, task, "shadow", None if version == "off" else version)


def rollback(context: typer.Context, task: Task) -> None:
    """Go back to the model that was live before."""
    from subtone_schemas.errors import SubtoneError
    from subtone_workers.runtime.models.serving import ModelLoader

    store = _store(context, task)

    def check_target(before: "Entry", after: "Entry") -> None:
        try:
            ModelLoader(settings_of(context)).load(task, after.live)
        except SubtoneError as error:
            remedy = f"{before.live or STARTER} stays live; choose another with `subtone models promote`"
            raise SubtoneError(f"cannot roll back to {error}. {remedy}") from None

    entry = store.record(task, "rollback", None, check=check_target)
    print(f"{task}: {entry.live or STARTER} is live")


def add(context: typer.Context, folder: Annotated[Path, typer.Argument(help="A bundle's folder.")]) -> None:
    """Copy a bundle into the store, without making it live."""
    from subtone_workers.runtime.models.folders import read_bundle
    from subtone_workers.runtime.models.serving import ModelLoader

    bundle = read_bundle(folder)
    manifest = ModelLoader(settings_of(context)).open(bundle).manifest
    _store(context).add(bundle)
    print(f"Added {manifest.task} {manifest.version}")


def _switch(context: typer.Context, task: str, action: "Action", version: str | None) -> None:
    from subtone_schemas.errors import SubtoneError
    from subtone_workers.runtime.models.serving import ModelLoader

    store = _store(context, task)
    if version and version not in store.versions(task):
        raise SubtoneError(f"{task} has no version {version}; `subtone models list` shows them")
    if version or action == "promote":
        ModelLoader(settings_of(context)).load(task, version)
    entry = store.record(task, action, version)
    print(f"{task}: {entry.live or STARTER} is live" + (f", {entry.shadow} is its shadow" if entry.shadow else ""))
