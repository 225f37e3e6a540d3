"""`backfill` labels the archive again."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from subtone_workers.cli.bad_records import BadRecords
from subtone_workers.cli.options import DEFAULT_KIND, Broker, Effort, KindOfTasks, Tasks, settings_of


def backfill(
    context: typer.Context,
    kind: KindOfTasks = None,
    tasks: Tasks = None,
    effort: Effort = None,
    rate: Annotated[float, typer.Option(min=0.1, help="The most events a second.")] = 1000,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Only what reached Kafka on or after this day.")
    ] = None,
    topic: Annotated[str | None, typer.Option(help="Publish here, and not to the kind's output.")] = None,
    routes: Annotated[bool, typer.Option("--routes", help="Also send copies along the kind's routes.")] = False,
    broker: Broker = None,
) -> None:
    """Label the archive again with the live models.

    With neither --kind nor --task, it labels articles. If it is stopped, the same command goes on where it was.
    """
    from subtone_workers.runtime.models.serving import choose_kind
    from subtone_workers.runtime.progress import progress_of
    from subtone_workers.tools.backfill import Backfill

    settings = settings_of(context, broker=broker).with_effort(effort)
    if kind is None and not tasks:
        kind = DEFAULT_KIND
    chosen_kind = choose_kind(settings, kind, tasks)
    job = Backfill(settings, chosen_kind, tasks, _epoch_milliseconds(since), topic=topic, with_routes=routes)
    if len(job.done_before):
        print(f"Going on after {len(job.done_before):,} events", file=sys.stderr)

    with BadRecords() as bad_records:
        published = 0
        for record_id, error in progress_of(job.run(rate), "Relabeled"):
            if error:
                bad_records.report(f"id {record_id!r}", error)
            else:
                published += 1
        models = ", ".join(f"{runner.task} {runner.version}" for runner in job.models)
        print(f"Published {published:,} events to {job.topic}, labeled by {models}")


def _epoch_milliseconds(day: datetime | None) -> int:
    if day is None:
        return 0
    return int(day.replace(tzinfo=UTC).timestamp() * 1000)
