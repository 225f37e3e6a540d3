"""`models` shows the model store, and switches a task's live and shadow models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from subtone_workers.cli.options import AsJson, Task, settings_of
from subtone_workers.runtime.terminal import print_json, print_table
from subtone_workers.tools.models.versions import STARTER, name_of, version_named

if TYPE_CHECKING:
    from subtone_workers.runtime.models.history import Entry

_NO_SHADOW = "off"


def model_commands() -> typer.Typer:
    commands = typer.Typer(help="List, promote, shadow and roll back models.", no_args_is_help=True)
    commands.command("list")(list_models)
    for command in (history, card, promote, shadow, rollback, add):
        commands.command()(command)
    return commands


def list_models(context: typer.Context, as_json: AsJson = False) -> None:
    """Show every task's versions."""
    from msgspec.structs import astuple

    from subtone_workers.tools.models.listing import list_versions

    versions = list_versions(settings_of(context))
    if as_json:
        print_json(versions)
    else:
        print_table(["Task", "Version", "Role", "Kind", "Recipe", "AUC on its own folds"], map(astuple, versions))


def history(context: typer.Context, task: Task, as_json: AsJson = False) -> None:
    """Show what was promoted, refused and rolled back, and why."""
    from subtone_workers.tools.models.listing import read_history

    entries = read_history(settings_of(context), task)
    if as_json:
        print_json(entries)
    else:
        rows = [(entry.at, entry.action, entry.version, name_of(entry.live), entry.note) for entry in entries]
        print_table(["When", "Action", "Version", "Then live", "Note"], rows)


def card(
    context: typer.Context,
    task: Task,
    version: Annotated[str | None, typer.Argument(help="Default: the live one.")] = None,
) -> None:
    """Print a model's card."""
    from subtone_workers.tools.models.listing import read_card

    print(read_card(settings_of(context), task, version))


def promote(
    context: typer.Context,
    version: Annotated[str, typer.Argument(help=f"A version from `subtone models list`, or `{STARTER}`.")],
    task: Task,
) -> None:
    """Make a version live. Workers follow within seconds."""
    from subtone_workers.tools.models import switching

    state = switching.promote(settings_of(context), task, version_named(version))
    _print_state(task, state)


def shadow(
    context: typer.Context, version: Annotated[str, typer.Argument(help=f"A version, or `{_NO_SHADOW}`.")], task: Task
) -> None:
    """Have workers score a sample with a version, and count its agreement with the live one."""
    from subtone_workers.tools.models import switching

    shadow_version = None if version == _NO_SHADOW else version
    state = switching.set_shadow(settings_of(context), task, shadow_version)
    _print_state(task, state)


def rollback(context: typer.Context, task: Task) -> None:
    """Go back to the model that was live before."""
    from subtone_workers.tools.models import switching

    state = switching.roll_back(settings_of(context), task)
    print(f"{task}: {name_of(state.live)} is live")


def add(context: typer.Context, folder: Annotated[Path, typer.Argument(help="A bundle's folder.")]) -> None:
    """Copy a bundle into the store, without making it live."""
    from subtone_workers.tools.models import switching

    manifest = switching.add_bundle(settings_of(context), folder)
    print(f"Added {manifest.task} {manifest.version}")


def _print_state(task: str, state: "Entry") -> None:
    line = f"{task}: {name_of(state.live)} is live"
    if state.shadow:
        line += f", {state.shadow} is its shadow"
    print(line)
