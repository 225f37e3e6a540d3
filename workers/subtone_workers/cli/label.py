"""`label` labels a file, and `worker` labels a stream."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from subtone_workers.cli.bad_records import BadRecords
from subtone_workers.cli.options import (
    Broker,
    Effort,
    File,
    Group,
    KindOfTasks,
    MetricsHost,
    MetricsPort,
    Tasks,
    settings_of,
)

if TYPE_CHECKING:
    from subtone_schemas.settings import Settings

_PREVIEW_HELP = "Write what a worker would publish, following `enrich`, and count what `routes` would send."


def label(
    context: typer.Context,
    file: File,
    kind: KindOfTasks = None,
    tasks: Tasks = None,
    effort: Effort = None,
    preview: Annotated[bool, typer.Option("--preview", help=_PREVIEW_HELP)] = False,
) -> None:
    """Label a file's records, and write one labeled event a line.

    A bad record is reported on standard error, the rest are still labeled, and the exit status is 1.
    """
    settings = settings_of(context).with_effort(effort)
    if preview:
        _preview_file(settings, file, kind, tasks)
    else:
        _label_file(settings, file, kind, tasks)


def _label_file(settings: "Settings", file: Path, kind_name: str | None, tasks: list[str] | None) -> None:
    import msgspec

    from subtone_workers.api import Labeler
    from subtone_workers.runtime.models.serving import choose_kind
    from subtone_workers.runtime.progress import RunningCount
    from subtone_workers.runtime.tuning import tune_for_batches

    kind = choose_kind(settings, kind_name, tasks)
    labeler = Labeler(kind.name, tasks, settings=settings)
    if kind.enrich or kind.routes:
        typer.echo(f"--preview shows what a worker would publish, by the settings of [kinds.{kind.name}]", err=True)
    tune_for_batches()
    encoder = msgspec.json.Encoder()
    with BadRecords(file) as bad_records, RunningCount("Labeled") as count:
        for positions, outcomes in labeler.label_batches(file, count.add):
            labeled = [outcome for outcome in outcomes if not isinstance(outcome, Exception)]
            sys.stdout.buffer.write(encoder.encode_lines(labeled))
            if len(labeled) == len(outcomes):
                continue
            for position, outcome in zip(positions, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    bad_records.report(position, outcome)


def _preview_file(settings: "Settings", file: Path, kind_name: str | None, tasks: list[str] | None) -> None:
    from subtone_workers.tools.preview import Preview

    preview = Preview(settings, kind_name, tasks)
    with BadRecords(file) as bad_records:
        for value in preview.outputs(file, bad_records.report):
            sys.stdout.buffer.write(value + b"\n")
        sys.stdout.buffer.flush()
        for topic, count in preview.count_by_topic.items():
            typer.echo(f"{topic} would get {count:,}", err=True)


def worker(
    context: typer.Context,
    broker: Broker = None,
    tasks: Tasks = None,
    effort: Effort = None,
    group: Group = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Label events from Kafka until stopped."""
    from subtone_workers.roles.label.worker import make_worker
    from subtone_workers.runtime.process import run_role

    settings = settings_of(context, broker=broker, group=group, metrics_port=metrics_port, metrics_host=metrics_host)
    run_role(make_worker(settings.with_effort(effort), tasks), settings)
