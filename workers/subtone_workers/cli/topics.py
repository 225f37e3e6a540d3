"""`topics` lists and creates topics, `publish` writes to one, and `tail` reads one."""

import sys
from itertools import islice
from typing import Annotated

import typer

from subtone_workers.cli.bad_records import BadRecords
from subtone_workers.cli.options import Broker, File, Kind, settings_of
from subtone_workers.runtime.terminal import print_table, printable


def topics(
    context: typer.Context,
    broker: Broker = None,
    create: Annotated[bool, typer.Option("--create", help="Create the missing ones.")] = False,
    partitions: Annotated[int, typer.Option(min=1, help="Partitions of each new topic.")] = 6,
    replication: Annotated[
        int | None, typer.Option(min=1, help="Copies of each new topic. Default: the broker's.")
    ] = None,
) -> None:
    """List Subtone's topics, and whether the cluster has them."""
    from subtone_workers.runtime.kafka.admin import admin_client, create_missing, partition_counts

    settings = settings_of(context, broker=broker)
    names = settings.all_topics
    with admin_client(settings) as admin:
        if create:
            create_missing(admin, settings.topics, names, partitions, replication)
        counts = partition_counts(admin, names)
    rows = [(name, _partitions_cell(counts[name])) for name in names]
    print_table(["Topic", "Partitions"], rows)


def _partitions_cell(count: int | None) -> str:
    if count is None:
        return "not allowed"
    if count == 0:
        return "missing"
    return str(count)


def publish(context: typer.Context, file: File, kind: Kind, broker: Broker = None) -> None:
    """Send a file's records to a raw topic, keyed by id.

    Of a kind with several topics, the first is used.
    """
    from subtone_workers.tools.publish import publish_file

    settings = settings_of(context, broker=broker)
    with BadRecords(file) as bad_records:
        published = publish_file(settings, file, settings.kind(kind), bad_records.report)
        print(f"Published {published.records:,} records to {published.topic}", file=sys.stderr)


def tail(
    context: typer.Context,
    topic: Annotated[str, typer.Argument(help="A topic, such as articles.labeled.")],
    broker: Broker = None,
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Begin with the oldest record, not the next new one.")
    ] = False,
    follow: Annotated[bool, typer.Option(help="Wait for new records.")] = True,
    count: Annotated[int | None, typer.Option(min=0, help="Stop after this many.")] = None,
    labeled: Annotated[
        bool, typer.Option("--labeled", help="Of an enriched output, print the labeled event, which `report` reads.")
    ] = False,
) -> None:
    """Print a topic's values, one a line. A tombstone prints as null."""
    from subtone_workers.core.records.labeled import labeled_json
    from subtone_workers.runtime.kafka.reading import reader

    settings = settings_of(context, broker=broker)
    with reader(settings, topic, from_end=follow and not from_start) as topic_reader:
        records = topic_reader.follow() if follow else topic_reader.until_now()
        for record in islice(records, count):
            value = labeled_json(record.value, record.headers) if labeled else record.value
            print(_as_line(value), flush=True)


def _as_line(value: bytes | None) -> str:
    if value is None:
        return "null"
    text = value.decode(errors="backslashreplace")
    if sys.stdout.isatty():
        return printable(text)
    return text.replace("\n", " ")
