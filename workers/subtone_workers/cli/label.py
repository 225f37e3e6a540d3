"""`label` labels a file, and `worker` labels a stream."""

import sys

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


def label(
    context: typer.Context, file: File, kind: KindOfTasks = None, tasks: Tasks = None, effort: Effort = None
) -> None:
    """Label a file's records, and write one labeled event a line.

    A bad record is reported on standard error, the rest are still labeled, and the exit status is 1.
    """
    import msgspec

    from subtone_workers.api import Labeler
    from subtone_workers.runtime.progress import RunningCount
    from subtone_workers.runtime.tuning import tune_for_batches

    labeler = Labeler(kind, tasks, effort=effort, settings=settings_of(context))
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
