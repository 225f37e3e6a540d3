"""Commands that look at or feed a cluster."""

import sys
from collections import Counter
from itertools import islice
from typing import Annotated, Literal

import typer

from subtone_workers.cli.options import AsJson, BadRecords, Broker, File, Group, Kind, Tasks, settings_of
from subtone_workers.runtime.terminal import print_json, print_table, printable


def add_commands(app: typer.Typer) -> None:
    for command in (topics, publish, tail, doctor):
        app.command()(command)
    letters = typer.Typer(help="List and replay the records that were set aside.", no_args_is_help=True)
    letters.command("list")(list_dead_letters)
    letters.command("replay")(replay_dead_letters)
    app.add_typer(letters, name="dead-letters")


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
    print_table(
        ["Topic", "Partitions"],
        ((name, "not allowed" if counts[name] is None else counts[name] or "missing") for name in names),
    )


def publish(context: typer.Context, file: File, kind: Kind, broker: Broker = None) -> None:
    """Send a file's records to a raw topic, keyed by id."""
    from subtone_workers.core.decoding.decoder import EventDecoder
    from subtone_workers.runtime.kafka.publisher import publisher
    from subtone_workers.tools.publish import records_of

    settings = settings_of(context, broker=broker)
    topic, count = settings.kind(kind).topics[0], 0
    with BadRecords(file) as bad_records:
        # Like any producer of the user's, it follows the broker's rule on missing topics.
        with publisher(settings, may_create_topics=True) as sender:
            for position, record in records_of(file, EventDecoder(settings.kind(kind))):
                if isinstance(record, Exception):
                    bad_records.report(position, record)
                else:
                    sender.send(topic, record)
                    count += 1
        print(f"Published {count:,} records to {topic}", file=sys.stderr)


def tail(
    context: typer.Context,
    topic: Annotated[str, typer.Argument(help="A topic, such as articles.labeled.")],
    broker: Broker = None,
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Begin with the oldest record, not the next new one.")
    ] = False,
    follow: Annotated[bool, typer.Option(help="Wait for new records.")] = True,
    count: Annotated[int | None, typer.Option(min=0, help="Stop after this many.")] = None,
) -> None:
    """Print a topic's values, one a line. A tombstone prints as null."""
    from subtone_workers.runtime.kafka.reading import reader

    with reader(settings_of(context, broker=broker), topic, from_end=follow and not from_start) as records:
        for record in islice(records.follow() if follow else records.until_now(), count):
            text = "null" if record.value is None else record.value.decode(errors="backslashreplace")
            print(printable(text) if sys.stdout.isatty() else text.replace("\n", " "), flush=True)


def doctor(
    context: typer.Context,
    broker: Broker = None,
    role: Annotated[Literal["worker", "archive", "monitor", "index"], typer.Option(help="Whose needs.")] = "worker",
    tasks: Tasks = None,
    group: Group = None,
) -> None:
    """Check models, DNS, TLS, login, topics and ACLs."""

    from subtone_schemas.errors import SubtoneError
    from subtone_workers.roles.archive.role import default_kinds
    from subtone_workers.runtime.loop.role import default_group
    from subtone_workers.tools.doctor import Finding, check_cluster, check_models, needs_of

    settings = settings_of(context, broker=broker, group=group)
    findings: list[Finding] = []
    kinds = [settings.kind("article")]
    has_state = False
    if role == "worker":
        models = check_models(settings, tasks)
        findings, kinds, has_state = models.findings, models.kinds, models.keeps_state
    if role == "archive":
        try:
            kinds = default_kinds(settings)
        except SubtoneError:
            # The checks below tell why the cluster cannot be asked.
            kinds = [kind for kind in settings.all_kinds if not kind.is_optional]
    parts = {"worker": sorted(set(tasks or ())), "index": ["article", settings.index.name or "INDEX"]}.get(role, [])
    group = settings.group or default_group(role, *parts)
    needs = needs_of("stateful worker" if has_state else role, settings, kinds, group)
    findings += check_cluster(settings, needs if kinds else [])
    print_table(["", "Check", "Detail"], (("ok" if each.ok else "FAIL", each.area, each.detail) for each in findings))
    print(f"\nThe {role} role needs these topics and ACLs:")
    print_table(["Resource", "Name", "Operation"], ((need.resource, need.name, need.operation) for need in needs))
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)


def list_dead_letters(
    context: typer.Context,
    broker: Broker = None,
    replayed_too: Annotated[bool, typer.Option("--all", help="Include those already replayed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each dead letter's position and reason; with --json, its value too."""
    import msgspec

    from subtone_workers.tools.replay.letters import list_letters

    for letter, value in list_letters(settings_of(context, broker=broker), replayed_too=replayed_too):
        if as_json:
            print_json(
                {**msgspec.structs.asdict(letter), "value": (value and value.decode(errors="backslashreplace")) or None}
            )
        else:
            print(printable(f"{letter.topic}[{letter.partition}]@{letter.offset}  {letter.reason}: {letter.detail}"))


def replay_dead_letters(context: typer.Context, broker: Broker = None) -> None:
    """Send the dead letters that were not yet replayed back to their topics."""
    from subtone_workers.tools.replay.letters import replay

    outcomes = Counter(outcome for _, outcome in replay(settings_of(context, broker=broker)))
    print(f"Replayed {outcomes.pop('replayed', 0):,} records")
    for outcome, count in outcomes.items():
        print(f"Skipped {count:,}: {outcome}")
