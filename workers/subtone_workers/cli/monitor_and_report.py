"""`monitor` watches a stream for drift, and `report` ranks outlets or other groups and shows their drift."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from subtone_workers.cli.bad_records import BadRecords
from subtone_workers.cli.options import Broker, Group, MetricsHost, MetricsPort, settings_of

if TYPE_CHECKING:
    from subtone_schemas.labeled import LabeledEvent
    from subtone_workers.core.drift.grouping import Grouping
    from subtone_workers.tools.report.figures import Report

ReportFormat = Literal["html", "json", "csv"]
_DEFAULT_PAGE = Path("subtone-report.html")


def monitor(
    context: typer.Context,
    kind: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="The kind to watch. Default: articles, and each kind with a `by` or `time`."),
    ] = None,
    broker: Broker = None,
    group: Group = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Watch the scores of each outlet or other group for drift, until stopped."""
    from subtone_workers.roles.monitor.role import Monitor
    from subtone_workers.runtime.process import run_role

    settings = settings_of(context, broker=broker, group=group, metrics_port=metrics_port, metrics_host=metrics_host)
    only_kind = settings.kind(kind) if kind else None
    run_role(Monitor(settings, only_kind), settings)


def report(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="What `subtone label` wrote, or - for stdin. Default: the archive.")
    ] = None,
    named_format: Annotated[ReportFormat | None, typer.Option("--format", help="Default: html.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help=f"Default: stdout, or {_DEFAULT_PAGE} for HTML on a terminal."),
    ] = None,
    tasks: Annotated[
        list[str] | None, typer.Option("--task", metavar="TASK", help="A task to report; repeat for more.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="The kind to report. Default: articles if there are any, or the only kind."),
    ] = None,
) -> None:
    """Rank outlets, or the groups of a kind's `by` field, by their scores, and show their drift."""
    from subtone_workers.runtime.progress import progress_of
    from subtone_workers.tools.report import sources
    from subtone_workers.tools.report.figures import build_report

    settings = settings_of(context)
    report_format = named_format or _format_by_suffix(output)
    if output is None and report_format == "html" and sys.stdout.isatty():
        output = _DEFAULT_PAGE
    if output and file and output.resolve() == file.resolve():
        raise typer.BadParameter("the report would overwrite its own input")

    with BadRecords(file) as bad_records:
        events: Iterable[LabeledEvent]
        if file:
            events = progress_of(sources.labeled_file(file, bad_records.report), "Read")
            if kind is None:
                kind, events = sources.with_their_kind(iter(events), tasks or ())
        else:
            kind = kind or sources.archived_kind(settings, tasks or ())
            events = progress_of(sources.labeled_archive(settings.archive_location, kind), "Read")
        grouping = sources.grouping_of(settings, kind)
        outlet_report = build_report(events, settings.drift, tasks or (), time.time(), grouping)
        _warn_of_gaps(outlet_report, has_named_tasks=bool(tasks))
        _write(outlet_report, report_format, output)


def _format_by_suffix(output: Path | None) -> str:
    if output:
        suffix = output.suffix.removeprefix(".").lower()
        if suffix in get_args(ReportFormat):
            return suffix
    return "html"


def _warn_of_gaps(outlet_report: "Report", *, has_named_tasks: bool) -> None:
    grouping = outlet_report.grouping
    if not outlet_report.entries:
        scope = " for that task" if has_named_tasks else ""
        print(f"No {grouping.kind} has {_what_counts(grouping)}{scope}", file=sys.stderr)
    replaced = outlet_report.left_out.get("same_id")
    if replaced:
        print(f"Left out {replaced:,} of the results: a different one has the same id", file=sys.stderr)


def _what_counts(grouping: "Grouping") -> str:
    if grouping.is_of_articles:
        return "both an outlet and a score"
    if grouping.by:
        return f"both a `{grouping.by}` and a score"
    return "a score"


def _write(outlet_report: "Report", report_format: str, output: Path | None) -> None:
    from subtone_workers.tools.report.formats import as_csv, as_json
    from subtone_workers.tools.report.page import as_html

    renderers = {"html": as_html, "json": as_json, "csv": as_csv}
    content = renderers[report_format](outlet_report)
    if output:
        output.write_bytes(content)
        print(f"Wrote {output}", file=sys.stderr)
    else:
        sys.stdout.buffer.write(content)
