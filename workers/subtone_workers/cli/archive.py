"""Commands that write, read and erase from the archive."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from subtone_workers.cli.options import Broker, Group, Kind, MetricsHost, MetricsPort, settings_of
from subtone_workers.runtime.terminal import print_json

if TYPE_CHECKING:
    from subtone_workers.runtime.archive.store import Archive


def add_commands(app: typer.Typer) -> None:
    commands = typer.Typer(callback=archive, invoke_without_command=True)
    commands.command()(export)
    commands.command()(compact)
    app.add_typer(commands, name="archive")
    app.command()(forget)


def archive(
    context: typer.Context,
    broker: Broker = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", metavar="KIND", help="A kind to archive; repeat for more. Default: all."),
    ] = None,
    group: Group = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Copy events, labels and feedback to Parquet until stopped."""
    if context.invoked_subcommand:
        return

    from subtone_workers.roles.archive.role import Archiver, default_kinds
    from subtone_workers.runtime.loop.batch_loop import run_role

    settings = settings_of(context, broker=broker, group=group, metrics_port=metrics_port, metrics_host=metrics_host)
    if kinds:
        archived_kinds = [settings.kind(name) for name in dict.fromkeys(kinds)]
    else:
        archived_kinds = default_kinds(settings)
    run_role(Archiver(settings, archived_kinds), settings)


def _archive(
    context: typer.Context,
) -> "Archive":
    from subtone_workers.runtime.archive.store import Archive

    return Archive(settings_of(context).archive_location)


def export(
    context: typer.Context,
    table: Annotated[Literal["raw", "labeled", "feedback"], typer.Argument()],
    kind: Annotated[str, typer.Option(help="The kind of raw or labeled events.")] = "article",
) -> None:
    """Print the latest version of each record, as JSON Lines."""
    from subtone_workers.runtime.archive import tables
    from subtone_workers.runtime.archive.feedback import read_feedback, task_kinds

    settings_of(context).kind(kind)
    chosen = {"raw": tables.raw(kind), "labeled": tables.labeled(kind), "feedback": tables.FEEDBACK}[table]
    archive = _archive(context)
    if not archive.files(chosen):
        typer.echo(f"There is nothing in {archive.folder.path(chosen.folder)}", err=True)
    batches = read_feedback(archive, task_kinds(settings_of(context))) if table == "feedback" else archive.read(chosen)
    for rows in batches:
        for row in rows.to_pylist(maps_as_pydicts="strict"):
            if not row["topic_id"]:
                del row["topic_id"]
            print_json(row)


def compact(
    context: typer.Context,
) -> None:
    """Merge small files, apply retention and finish erasures. A running archiver does this by itself."""
    from subtone_workers.runtime.archive.feedback import task_kinds
    from subtone_workers.runtime.archive.upkeep import tidy

    settings = settings_of(context)
    print(tidy(_archive(context), settings.retention_days, task_kinds=task_kinds(settings)).capitalize())


def forget(context: typer.Context, ids: Annotated[list[str], typer.Argument(metavar="ID")], kind: Kind) -> None:
    """Erase records from the archive and all later training."""
    from subtone_workers.runtime.archive import upkeep
    from subtone_workers.runtime.archive.feedback import task_kinds

    archive = _archive(context)
    removed = upkeep.forget(archive, settings_of(context).kind(kind).name, ids, task_kinds(settings_of(context)))
    print(f"Erased {removed:,} rows from {archive.folder.root}, whose ledger now keeps these ids out.")
    print("Kafka keeps its own copies until their topics' retention ends.")
