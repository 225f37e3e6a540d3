"""Commands that put labels to use."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from subtone_workers.cli.options import (
    BadRecords,
    Broker,
    Group,
    Kind,
    MetricsHost,
    MetricsPort,
    Tasks,
    settings_of,
)
from subtone_workers.runtime.progress import progress_of

_DEFAULT_PAGE = Path("subtone-report.html")


def add_commands(app: typer.Typer) -> None:
    for command in (monitor, report, index, backfill):
        app.command()(command)


def monitor(
    context: typer.Context,
    broker: Broker = None,
    group: Group = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Watch each outlet's scores for drift, until stopped."""
    from subtone_workers.roles.monitor.role import Monitor
    from subtone_workers.runtime.loop.batch_loop import run_role

    settings = settings_of(context, broker=broker, group=group, metrics_port=metrics_port, metrics_host=metrics_host)
    run_role(Monitor(settings), settings)


def report(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="What `subtone label` wrote, or - for stdin. Default: the archive.")
    ] = None,
    form: Annotated[Literal["html", "json", "csv"] | None, typer.Option("--format", help="Default: html.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help=f"Default: stdout, or {_DEFAULT_PAGE} for HTML on a terminal."),
    ] = None,
    tasks: Annotated[
        list[str] | None, typer.Option("--task", metavar="TASK", help="A task to report; repeat for more.")
    ] = None,
) -> None:
    """Rank outlets by their scores, and show their drift."""
    from subtone_workers.tools.report import figures, formats, page, sources

    settings, writers = settings_of(context), {"html": page.as_html, "json": formats.as_json, "csv": formats.as_csv}
    write = writers.get(form or (output.suffix[1:].lower() if output else ""), page.as_html)
    output = output or (_DEFAULT_PAGE if write is page.as_html and sys.stdout.isatty() else None)
    if output and file and output.resolve() == file.resolve():
        raise typer.BadParameter("the report would overwrite its own input")
    with BadRecords(file) as bad:
        events = sources.labeled_file(file, bad.report) if file else sources.labeled_archive(settings.archive_location)
        found = figures.build_report(progress_of(events, "Read"), settings.drift, tasks or (), time.time())
        if not found.entries:
            print(f"No article has both an outlet and a score{' for that task' if tasks else ''}", file=sys.stderr)
        if replaced := found.left_out.get("same_id"):
            print(f"Left out {replaced:,} of the results: a different one has the same id", file=sys.stderr)
        if output:
            output.write_bytes(write(found))
            print(f"Wrote {output}", file=sys.stderr)
        else:
            sys.stdout.buffer.write(write(found))


def index(
    context: typer.Context,
    name: Annotated[str | None, typer.Option("--index", help="The index or alias that holds your documents.")] = None,
    url: Annotated[str | None, typer.Option(help="The cluster. Default: http://localhost:9200.")] = None,
    kind: Kind = "article",
    create_missing: Annotated[
        bool, typer.Option("--create-missing", help="Create a document that is missing, in place of waiting for it.")
    ] = False,
    broker: Broker = None,
    group: Group = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Write labels into OpenSearch or Elasticsearch documents."""
    from subtone_workers.core.extras import needing_extra
    from subtone_workers.runtime.loop.batch_loop import run_role

    with needing_extra("index"):
        from subtone_workers.roles.index.role import Indexer

    flags = {key: value for key, value in {"name": name, "url": url, "create_missing": create_missing}.items() if value}
    settings = settings_of(
        context, broker=broker, group=group, metrics_port=metrics_port, metrics_host=metrics_host, index=flags
    )
    run_role(Indexer(settings, settings.kind(kind)), settings)


def backfill(
    context: typer.Context,
    kind: Kind = "article",
    tasks: Tasks = None,
    rate: Annotated[float, typer.Option(min=0.1, help="The most events a second.")] = 1000,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Only what reached Kafka on or after this day.")
    ] = None,
    broker: Broker = None,
) -> None:
    """Label the archive again with the live models.

    If it is stopped, the same command goes on where it was.
    """
    from subtone_workers.tools.backfill import Backfill

    settings = settings_of(context, broker=broker)
    job = Backfill(
        settings, settings.kind(kind), tasks, int(since.replace(tzinfo=UTC).timestamp() * 1000) if since else 0
    )
    if len(job.done_before):
        print(f"Going on after {len(job.done_before):,} events", file=sys.stderr)
    count = 0
    with BadRecords() as bad:
        for record_id, error in progress_of(job.run(rate), "Relabeled"):
            count += not error
            if error:
                bad.report(f"id {record_id!r}", error)
        models = ", ".join(f"{model.manifest.task} {model.manifest.version}" for model in job.models)
        print(f"Published {count:,} events to {settings.kind(kind).output}, labeled by {models}")
