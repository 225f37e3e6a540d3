"""Adds training's commands to `subtone`. Nothing heavy is imported until one runs."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from subtone_schemas.errors import SubtoneError
from subtone_workers.cli.options import AsJson, File, MetricsHost, MetricsPort, Task, settings_of
from subtone_workers.core.extras import needing_extra
from subtone_workers.runtime.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from subtone_training.release.job import Job

TaskKind = Annotated[str | None, typer.Option(help="What the records are. Needed for a new task.")]
Recipe = Annotated[
    str | None, typer.Option(help="distill (the default), linear, paper-lstm, ulmfit, cocqa or a baseline.")
]
Teacher = Annotated[str | None, typer.Option(help="A Hugging Face encoder, a folder that holds one, or `none`.")]
Unlabeled = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A file of unlabeled records; repeat for more.")
]
Device = Annotated[str | None, typer.Option(help="cpu or cuda.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any other task setting, such as width=64.")
]


def add_commands(app: typer.Typer) -> None:
    app.command()(train)
    app.command()(evaluate)
    app.command()(rebuild)


def _job(context: typer.Context, task: str, overrides: list[str] | None, **flags: Any) -> "Job":
    import tomllib

    from subtone_workers.runtime.models.store import check_name

    chosen = {name: value for name, value in flags.items() if value}
    for override in overrides or ():
        name, _, value = override.partition("=")
        try:
            chosen |= tomllib.loads(override)
        except tomllib.TOMLDecodeError:
            chosen[name] = value
    settings = settings_of(context, tasks={check_name(task): chosen})
    with needing_extra("train"):
        from subtone_training.release.job import Job
    return Job(task, settings, chosen)


def _show(figures: dict[str, float], as_json: bool) -> None:
    if as_json:
        print_json(figures)
        return
    rows = []
    for name, value in figures.items():
        if name != "examples" and not name.endswith(("_low", "_high")) and not name.startswith("baseline_"):
            interval = (
                f"{figures[f'{name}_low']:.3f} to {figures[f'{name}_high']:.3f}" if f"{name}_low" in figures else ""
            )
            baseline = f"{figures[f'baseline_{name}']:.3f}" if f"baseline_{name}" in figures else ""
            rows.append((name, f"{value:.3f}", interval, baseline))
    columns = 4 if "baseline_auc" in figures else 3
    header = [f"On {figures['examples']:,.0f} examples", "Model", "95% interval", "TF-IDF baseline"]
    print_table(header[:columns], (row[:columns] for row in rows))


def train(
    context: typer.Context,
    file: File,
    task: Task,
    kind: TaskKind = None,
    recipe: Recipe = None,
    teacher: Teacher = None,
    unlabeled: Unlabeled = None,
    device: Device = None,
    overrides: Overrides = None,
    promote: Annotated[bool, typer.Option(help="Make the new model live.")] = True,
    force: Annotated[
        bool,
        typer.Option("--force", help="Make it live even at chance, with other labels, or worse than the live one."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train a task's model from a file's `label` column.

    For justification, and the recipe `structure`, the file holds posts whose `units` mark claims and premises.
    """
    job = _job(context, task, overrides, kind=kind, recipe=recipe, teacher=teacher, unlabeled=unlabeled, device=device)
    proposal = job.train(file)
    manifest = proposal.bundle.manifest
    is_refused = promote and not force and bool(proposal.objections)
    job.store_trained(proposal, "refuse" if is_refused else "train" if promote else None, file)
    _show(manifest.scores, as_json)
    reasons = printable(". ".join(proposal.objections))
    if is_refused:
        raise SubtoneError(
            f"{task} {manifest.version} is refused: it is stored, but not live. {reasons}. To use it all the same, "
            f"give --force, or run: subtone models promote {manifest.version} --task {task}"
        )
    if reasons:
        typer.echo(f"\nWarning: {reasons}.", err=True)
    usage = f"subtone label FILE --kind {manifest.kind}" if promote else f"subtone models promote {manifest.version}"
    typer.echo(
        f"\n{task} {manifest.version} is {'live' if promote else 'stored'}. Next: {usage} --task {task}", err=True
    )


def evaluate(
    context: typer.Context,
    file: File,
    task: Task,
    kind: TaskKind = None,
    version: Annotated[str | None, typer.Option(help="A stored version to score, in place of the live one.")] = None,
    recipe: Annotated[
        str | None, typer.Option(help="Cross-validate this recipe on the file, in place of scoring a stored model.")
    ] = None,
    teacher: Teacher = None,
    unlabeled: Unlabeled = None,
    device: Device = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Score a task's model on a labeled file."""
    if recipe and version:
        raise SubtoneError("give --recipe or --version, not both")
    job = _job(context, task, overrides, kind=kind, recipe=recipe, teacher=teacher, unlabeled=unlabeled, device=device)
    _show(job.evaluate(file, recipe) if recipe else job.score_stored(file, version), as_json)


def _seconds(period: str) -> float:
    if not (match := re.fullmatch(r"([1-9]\d*)([smhd])", period)):
        raise typer.BadParameter("give a period such as 30m, 24h or 7d")
    return int(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


def rebuild(
    context: typer.Context,
    task: Task,
    base: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A labeled file to learn from as well; repeat for more.")
    ] = None,
    every: Annotated[float | None, typer.Option(parser=_seconds, metavar="PERIOD", help="Repeat, as in 24h.")] = None,
    kind: TaskKind = None,
    teacher: Teacher = None,
    device: Device = None,
    overrides: Overrides = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Train from the archive, and promote if the gate agrees.

    The exit status is 0 whether the gate promotes or refuses.
    """
    settings = _job(context, task, overrides, kind=kind, teacher=teacher, device=device).settings
    from subtone_training.release import periodic
    from subtone_training.release.rebuild import Outcome
    from subtone_training.release.rebuild import rebuild as rebuild_once

    def run() -> Outcome:
        outcome, message = rebuild_once(task, settings, base or [])
        verdict = outcome if outcome in ("promoted", "refused") else "no new model;"
        print(f"{task}: {verdict} {message}", flush=True)
        return outcome

    if every:
        periodic.repeat(task, run, every, settings_of(context, metrics_port=metrics_port, metrics_host=metrics_host))
    else:
        run()
