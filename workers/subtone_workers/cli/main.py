"""Assembles the commands."""

import os
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from subtone_schemas.errors import SubtoneError
from subtone_workers.cli import archive, experts, files, kafka, labels, models, roles
from subtone_workers.cli.logs import set_up_logging


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("subtone"))
        raise typer.Exit


def _options(
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="The settings file. Default: ./subtone.toml.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Label what text implies: an article's perspective, a question's intent."""


def build_app() -> typer.Typer:
    # Typer's own tracebacks would print local variables, and so secrets and users' text.
    app = typer.Typer(callback=_options, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    for module in (files, roles, labels, experts, kafka, archive, models):
        module.add_commands(app)
    for plugin in entry_points(group="subtone.commands"):
        plugin.load()(app)
    return app


def main() -> None:
    # Serving does no matrix algebra in NumPy, whose idle threads would only spin at start-up.
    if sys.argv[1:2] not in (["train"], ["evaluate"], ["rebuild"]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    set_up_logging()
    try:
        build_app()()
    except (SubtoneError, OSError) as error:
        print(f"subtone: {error}", file=sys.stderr)
        sys.exit(1)
