"""`dead-letters` lists and replays the records that were set aside."""

from collections import Counter
from typing import Annotated

import typer

from subtone_workers.cli.options import AsJson, Broker, settings_of
from subtone_workers.runtime.terminal import print_json, printable


def dead_letter_commands() -> typer.Typer:
    commands = typer.Typer(help="List and replay the records that were set aside.", no_args_is_help=True)
    commands.command("list")(list_dead_letters)
    commands.command("replay")(replay_dead_letters)
    return commands


def list_dead_letters(
    context: typer.Context,
    broker: Broker = None,
    replayed_too: Annotated[bool, typer.Option("--all", help="Include those already replayed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each dead letter's position and reason; with --json, its value too."""
    from msgspec.structs import asdict

    from subtone_workers.tools.replay.letters import list_letters

    settings = settings_of(context, broker=broker)
    for letter, value in list_letters(settings, replayed_too=replayed_too):
        if as_json:
            print_json({**asdict(letter), "value": _as_text(value)})
        else:
            print(printable(f"{letter.topic}[{letter.partition}]@{letter.offset}  {letter.reason}: {letter.detail}"))


def _as_text(value: bytes | None) -> str | None:
    if not value:
        return None
    return value.decode(errors="backslashreplace")


def replay_dead_letters(context: typer.Context, broker: Broker = None) -> None:
    """Send the dead letters that were not yet replayed back to their topics."""
    from subtone_workers.tools.replay.letters import replay

    settings = settings_of(context, broker=broker)
    outcomes = Counter(outcome for _, outcome in replay(settings))
    replayed = outcomes.pop("replayed", 0)
    print(f"Replayed {replayed:,} records")
    for reason, count in outcomes.items():
        print(f"Skipped {count:,}: {reason}")
