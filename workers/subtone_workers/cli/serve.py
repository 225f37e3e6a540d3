"""`serve` labels over HTTP."""

from pathlib import Path
from typing import Annotated

import typer

from subtone_workers.cli.options import Effort, MetricsHost, MetricsPort, settings_of


def serve(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(help="The port to listen on; 0 takes a free one. Default: 8000.")] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option("--task", metavar="TASK", help="A task to serve; repeat for more. Default: all in the store."),
    ] = None,
    effort: Effort = None,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Holds the token that callers must send. SUBTONE_SERVE__TOKEN also sets it."),
    ] = None,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Start without a token, even off loopback.")
    ] = False,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Label over HTTP until stopped: POST /v1/label?task=TASK, or the Open Inference Protocol."""
    from subtone_workers.roles.serve.process import run_server

    flags: dict[str, object] = {"host": host, "port": port, "allow_anonymous": allow_anonymous or None}
    given_flags = {name: value for name, value in flags.items() if value is not None}
    if token_file:
        given_flags |= {"token_file": token_file, "token": None}
    settings = settings_of(context, serve=given_flags, metrics_port=metrics_port, metrics_host=metrics_host)
    run_server(settings.with_effort(effort), tasks)
