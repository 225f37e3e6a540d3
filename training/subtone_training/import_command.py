"""Adds `import` to `subtone models`. Nothing heavy is imported until it runs."""

from collections.abc import Sequence
from typing import Annotated

import typer

from subtone_schemas.errors import SubtoneError
from subtone_training.cli import Device, Overrides, TaskKind, Unlabeled, report_result, settings_for, task_flags_of
from subtone_workers.cli.options import AsJson, Task
from subtone_workers.core.extras import needing_extra


def add_commands(models: typer.Typer) -> None:
    models.command("import")(import_model)


def import_model(
    context: typer.Context,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A Hugging Face name, NAME@REVISION, or a folder.")],
    task: Task,
    kind: TaskKind = None,
    renames: Annotated[
        list[str] | None,
        typer.Option("--rename", metavar="OLD=NEW", help="Rename a label, as in LABEL_0=spam; repeat for more."),
    ] = None,
    unlabeled: Unlabeled = None,
    device: Device = None,
    overrides: Overrides = None,
    promote: Annotated[bool, typer.Option(help="Make the new model live.")] = True,
    force: Annotated[bool, typer.Option("--force", help="Make it live even with other labels.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make a model of a Hugging Face sequence classifier.

    It is served as it is, or with --unlabeled it teaches a student, which answers the texts that it is sure of.
    """
    new_names = _parse_renames(renames or [])
    flags = task_flags_of(overrides, kind=kind, unlabeled=unlabeled, device=device)
    settings = settings_for(context, task, flags)
    with needing_extra("train"):
        from subtone_training.release import importing

    result = importing.import_model(model, task, settings, new_names, promote=promote, force=force, flags=flags)
    report_result(result, promote, as_json)


def _parse_renames(renames: Sequence[str]) -> dict[str, str]:
    new_names: dict[str, str] = {}
    for rename in renames:
        old_name, _, new_name = rename.partition("=")
        if not new_name.strip():
            raise SubtoneError(f"--rename takes OLD=NEW, such as LABEL_0=spam, and not {rename!r}")
        if old_name in new_names:
            raise SubtoneError(f"--rename names {old_name!r} twice")
        new_names[old_name] = new_name.strip()
    return new_names
