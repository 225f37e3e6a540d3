"""`archive` writes, exports and compacts the archive, and `forget` erases from it."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from subtone_workers.cli.options import DEFAULT_KIND, Broker, Group, Kind, MetricsHost, MetricsPort, settings_of
from subtone_workers.runtime.terminal import print_json

if TYPE_CHECKING:
    from subtone_schemas.settings import Settings


def archive_commands() -> typer.Typer:
    commands = typer.Typer(callback=archive, invoke_without_command=True)
    commands.command()(export)
    commands.command()(compact)
    return commands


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
    from subtone_workers.runtime.process import run_role

    settings = settings_of(context, broker=broker, group=group, metrics_port=metrics_port, metrics_host=metrics_host)
    if kinds:
        archived_kinds = [settings.kind(name) for name in dict.fromkeys(kinds)]
    else:
        archived_kinds = default_kinds(settings)
    run_role(Archiver(settings, archived_kinds), settings)


def export(
    context: typer.Context,
    table: Annotated[Literal["raw", "labeled", "feedback"], typer.Argument()],
    kind: Annotated[str, typer.Option(metavar="KIND", help="The kind of raw or labeled events.")] = DEFAULT_KIND,
) -> None:
    """Print the latest version of each record, as JSON Lines."""
    from subtone_workers.tools.archive_export import TableExport

    settings = settings_of(context)
    _require_kind(settings, kind)
    table_export = TableExport(settings, table, kind)
    if table_export.is_empty():
        typer.echo(f"There is nothing in {table_export.location}", err=True)
    for row in table_export.rows():
        print_json(row)


def compact(context: typer.Context) -> None:
    """Merge small files, apply retention and finish erasures. A running archiver does this by itself."""
    from subtone_workers.runtime.archive.feedback import task_kinds
    from subtone_workers.runtime.archive.store import Archive
    from subtone_workers.runtime.archive.upkeep import tidy

    settings = settings_of(context)
    summary = tidy(Archive(settings.archive_location), settings.retention_days, task_kinds=task_kinds(settings))
    print(summary.capitalize())


def forget(context: typer.Context, ids: Annotated[list[str], typer.Argument(metavar="ID")], kind: Kind) -> None:
    """Erase records from the archive and all later training."""
    from subtone_workers.runtime.archive import upkeep
    from subtone_workers.runtime.archive.feedback import task_kinds
    from subtone_workers.runtime.archive.store import Archive

    settings = settings_of(context)
    store = Archive(settings.archive_location)
    _require_kind(settings, kind)
    erased_rows = upkeep.forget(store, kind, ids, task_kinds(settings))
    print(f"Erased {erased_rows:,} rows from {store.folder.root}, whose ledger now keeps these ids out.")
    print("Kafka keeps its own copies until their topics' retention ends.")


def _require_kind(settings: "Settings", kind: str) -> None:
    from subtone_workers.runtime.archive.store import Archive

    # The archive may still hold a kind that the settings no longer name.
    if kind not in Archive(settings.archive_location).kinds():
        settings.kind(kind)
