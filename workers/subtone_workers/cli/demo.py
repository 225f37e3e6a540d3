"""`demo` shows the whole pipeline, with nothing to set up."""

from pathlib import Path
from typing import Annotated

import typer

from subtone_workers.cli.options import settings_of


def demo(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Your own records, in place of the samples.")] = None,
    kind: Annotated[str | None, typer.Option(metavar="KIND", help="What the file's records are.")] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A cluster to use, in place of the embedded broker.")
    ] = None,
    report: Annotated[Path, typer.Option(help="Where to write the outlet report.")] = Path("subtone-demo.html"),
) -> None:
    """Stream samples through a broker and a real worker."""
    from subtone_workers.tools.demo.run import OwnFile, run_demo

    own_file = None
    if file:
        if not kind:
            raise typer.BadParameter("say what the file holds, with --kind")
        own_file = OwnFile(file, kind)
    run_demo(settings_of(context, broker=broker), own_file, report, embedded=not broker)
