"""`doctor` tells why a role cannot run."""

from typing import Annotated, Literal

import typer

from subtone_workers.cli.options import Broker, Group, Tasks, settings_of
from subtone_workers.runtime.terminal import print_table


def doctor(
    context: typer.Context,
    broker: Broker = None,
    role: Annotated[Literal["worker", "archive", "monitor", "index"], typer.Option(help="Whose needs.")] = "worker",
    tasks: Tasks = None,
    kind: Annotated[str | None, typer.Option(metavar="KIND", help="The role's --kind, if it has one.")] = None,
    group: Group = None,
) -> None:
    """Check models, DNS, TLS, login, topics and ACLs."""
    from subtone_workers.tools.doctor.diagnosis import diagnose

    settings = settings_of(context, broker=broker, group=group)
    diagnosis = diagnose(settings, role, tasks, settings.kind(kind) if kind else None)

    rows = [(finding.verdict, finding.area, finding.detail) for finding in diagnosis.findings]
    print_table(["", "Check", "Detail"], rows)
    print(f"\nThe {role} role needs these topics and ACLs:")
    print_table(["Resource", "Name", "Operation"], diagnosis.acls)
    if not diagnosis.ok:
        raise typer.Exit(1)
