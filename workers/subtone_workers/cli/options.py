"""Options and output that several commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from subtone_schemas.settings import Settings


def _task_names(context: typer.Context) -> list[str]:
    from subtone_workers.runtime.models.store import ModelStore

    return ModelStore(settings_of(context).model_store_location).tasks()


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="JSON, CSV, TSV or fastText (also .gz), Excel, Parquet, or - for stdin.")
]
Kind = Annotated[
    str, typer.Option(metavar="KIND", help="What the records are: article, question, post, text or your own.")
]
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


def settings_of(context: typer.Context, **flags: Any) -> "Settings":
    """Load the settings from the file that `--config` names, with a command's flags on top."""
    from subtone_schemas.loading import load_settings

    return load_settings(context.find_root().params.get("config"), **flags)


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
