"""Options that several commands share, and the settings that they lead to."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from subtone_schemas.settings import Settings

DEFAULT_KIND = "article"
"""Of the commands whose `--kind` may be left out."""


def settings_of(context: typer.Context, **flags: Any) -> "Settings":
    """Load the settings from the file that `--config` names, with a command's flags on top."""
    from subtone_schemas.loading import load_settings

    config = context.find_root().params.get("config")
    return load_settings(config, **flags)


def _task_names(context: typer.Context) -> list[str]:
    from subtone_workers.runtime.models.store import ModelStore

    settings = settings_of(context)
    return ModelStore(settings.model_store_location).tasks()


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="JSON, CSV, TSV or fastText (also .gz), Excel, Parquet; - pipes in JSON.")
]
Kind = Annotated[
    str, typer.Option(metavar="KIND", help="What the records are, such as article, or a kind from your [kinds].")
]
KindOfTasks = Annotated[
    str | None,
    typer.Option(metavar="KIND", help="What the records are, such as article. Default: the kind that --task labels."),
]
Effort = Annotated[
    Literal["fast", "auto", "best"] | None,
    typer.Option(help="The student alone, the cascade, or the transformer for every text. Default: auto."),
]
Task = Annotated[str, typer.Option(help="The task's name.", autocompletion=_task_names)]
Tasks = Annotated[
    list[str] | None,
    typer.Option(
        "--task",
        metavar="TASK",
        autocompletion=_task_names,
        help="A task to run; repeat for more. Default: each kind's own `tasks`. `subtone models list` shows them all.",
    ),
]
Broker = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Kafka's bootstrap servers. Default: localhost:9092.")
]
Group = Annotated[str | None, typer.Option(help="The consumer group, in place of the default one.")]
MetricsPort = Annotated[int | None, typer.Option(help="The port of /metrics, /healthz and /readyz. Default: 9464.")]
MetricsHost = Annotated[str | None, typer.Option(help="The address that serves them. Default: 127.0.0.1.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
