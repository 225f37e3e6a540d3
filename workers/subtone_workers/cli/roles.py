"""Commands that run agents."""

from pathlib import Path
from typing import Annotated

import typer

from subtone_workers.cli.options import Broker, Group, MetricsHost, MetricsPort, Tasks, settings_of


def add_commands(app: typer.Typer) -> None:
    app.command()(demo)
    app.command()(worker)


def demo(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Your own records, in place of the samples.")] = None,
    kind: Annotated[str | None, typer.Option(help="What the file's records are.")] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A cluster to use, in place of the embedded broker.")
    ] = None,
    report: Annotated[Path, typer.Option(help="Where to write the outlet report.")] = Path("subtone-demo.html"),
) -> None:
    """Stream samples through a broker and a real worker."""
    from subtone_workers.tools.demo.run import run_demo

    if file and not kind:
        raise typer.BadParameter("say what the file holds, with --kind")
    run_demo(settings_of(context, broker=broker), (file, kind) if file and kind else None, broker, report)


def worker(
    context: typer.Context,
    broker: Broker = None,
    tasks: Tasks = None,
    group: Group = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Label events from Kafka until stopped."""
    from subtone_workers.roles.label.role import make_worker
    from subtone_workers.runtime.loop.batch_loop import run_role

    settings = settings_of(context, broker=broker, group=group, metrics_port=metrics_port, metrics_host=metrics_host)
    run_role(make_worker(settings, tasks), settings)
