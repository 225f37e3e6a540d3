"""Options and output that several commands share."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from subtone_schemas.settings import Settings


def _task_names() -> list[str]:
    from subtone_workers.runtime.models.store import ModelStore

    return [*ModelStore(settings_with().model_store_location).tasks(), "change"]


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="JSON, CSV, TSV or fastText (also .gz), Excel, Parquet, or - for stdin.")
]
KindName = Literal["article", "question", "post"]
Kind = Annotated[KindName, typer.Option(help="What the records are.")]
Task = Annotated[str, typer.Option(help="The task's name.", autocompletion=_task_names)]
Tasks = Annotated[
    list[str] | None,
    typer.Option(
        "--task",
        metavar="TASK",
        autocompletion=_task_names,
        help="A task to run; repeat for more. Default: perspective and hyperpartisan for articles, intent and "
        "subjectivity for questions, justification for posts. Articles also have `change`.",
    ),
]
Broker = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Kafka's bootstrap servers. Default: localhost:9092.")
]
Group = Annotated[str | None, typer.Option(help="The consumer group, in place of the default one.")]
MetricsPort = Annotated[int | None, typer.Option(help="The port of /metrics, /healthz and /readyz. Default: 9464.")]
MetricsHost = Annotated[str | None, typer.Option(help="The address that serves them. Default: 127.0.0.1.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def settings_with(**flags: Any) -> "Settings":
    from subtone_schemas.settings import load_settings

    return load_settings(**flags)


def printable(text: object) -> str:
    """Keep a user's text from steering the terminal."""
    return _CONTROL.sub(" ", str(text))


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(name, overflow="fold") for name in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 250)
    with console.capture() as captured:
        console.print(table)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")


class BadRecords:
    """Reports a file's bad records as they come, and makes the command end with status 1 if there were any."""

    def __init__(self, path: Path | None = None) -> None:
        self._source = "standard input, " if path == Path("-") else f"{path}, " if path else ""
        self._count = 0

    def __enter__(self) -> "BadRecords":
        return self

    def report(self, position: str, error: Exception) -> None:
        self._count += 1
        print(f"{self._source}{position}: {error}", file=sys.stderr)

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._count and error_type is None:
            raise typer.Exit(1)
