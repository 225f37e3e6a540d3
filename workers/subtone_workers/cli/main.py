"""The `subtone` command, with the list of its subcommands.

A command parses its options, calls a lower layer and prints. It imports what it needs when it runs, so that `--help`
and shell completion load no heavy library.
"""

import os
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from subtone_schemas.errors import SubtoneError
from subtone_workers.cli.archive import archive_commands, forget
from subtone_workers.cli.backfill import backfill
from subtone_workers.cli.dead_letters import dead_letter_commands
from subtone_workers.cli.demo import demo
from subtone_workers.cli.doctor import doctor
from subtone_workers.cli.experts import experts
from subtone_workers.cli.explain import explain
from subtone_workers.cli.index import index
from subtone_workers.cli.init import init
from subtone_workers.cli.label import label, worker
from subtone_workers.cli.logs import set_up_logging
from subtone_workers.cli.models import model_commands
from subtone_workers.cli.monitor_and_report import monitor, report
from subtone_workers.cli.serve import serve
from subtone_workers.cli.topics import publish, tail, topics

# In the order of `--help`.
_COMMANDS = (
    init,
    label,
    explain,
    demo,
    worker,
    serve,
    monitor,
    report,
    index,
    backfill,
    experts,
    topics,
    publish,
    tail,
    doctor,
    forget,
)
_PLUGIN_ENTRY_POINTS = "subtone.commands"
_MODELS_PLUGIN_ENTRY_POINTS = "subtone.commands.models"
_COMMANDS_WITH_MATRIX_ALGEBRA = {"train", "evaluate", "rebuild"}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("subtone"))
        raise typer.Exit


def _global_options(
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="The settings file. Default: ./subtone.toml.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Label what text implies: an article's perspective, a question's intent."""


def build_app() -> typer.Typer:
    # Typer's own tracebacks would print local variables, and so secrets and users' text.
    app = typer.Typer(
        callback=_global_options, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    for command in _COMMANDS:
        app.command()(command)
    app.add_typer(dead_letter_commands(), name="dead-letters")
    app.add_typer(archive_commands(), name="archive")
    app.add_typer(_with_plugins(model_commands(), _MODELS_PLUGIN_ENTRY_POINTS), name="models")
    return _with_plugins(app, _PLUGIN_ENTRY_POINTS)


def _with_plugins(commands: typer.Typer, entry_point_group: str) -> typer.Typer:
    for plugin in entry_points(group=entry_point_group):
        add_commands = plugin.load()
        add_commands(commands)
    return commands


def main() -> None:
    # Serving does no matrix algebra in NumPy, whose idle threads would only spin at start-up.
    if _COMMANDS_WITH_MATRIX_ALGEBRA.isdisjoint(sys.argv[1:2]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    set_up_logging()
    try:
        app = build_app()
        app()
    except (SubtoneError, OSError) as error:
        print(f"subtone: {error}", file=sys.stderr)
        sys.exit(1)
