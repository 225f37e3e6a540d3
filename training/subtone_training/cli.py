"""Adds training's commands to `subtone`. Nothing heavy is imported until one runs."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from subtone_schemas.errors import SubtoneError
from subtone_training.data.model_folder import check_model_folder
from subtone_workers.cli.options import AsJson, Effort, File, MetricsHost, MetricsPort, Task, settings_of
from subtone_workers.core.extras import needing_extra
from subtone_workers.runtime.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from subtone_schemas.settings import Settings
    from subtone_training.release.train import TrainResult

TaskKind = Annotated[
    str | None, typer.Option(metavar="KIND", help="What the records are. Default: the task's kind, or `text`.")
]
Recipe = Annotated[
    str | None,
    typer.Option(help="cascade (a new task's default), distill, linear, paper-lstm, ulmfit, cocqa or a baseline."),
]
Teacher = Annotated[str | None, typer.Option(help="A Hugging Face encoder, a folder that holds one, or `none`.")]
Unlabeled = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A file of unlabeled records; repeat for more.")
]
Device = Annotated[str | None, typer.Option(help="cpu or cuda. Default: a GPU if there is one.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any other task setting, such as width=64.")
]

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def add_commands(app: typer.Typer) -> None:
    app.command()(train)
    app.command()(evaluate)
    app.command()(rebuild)


def train(
    context: typer.Context,
    task: Task,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Examples: JSON, CSV, TSV, fastText, Excel or Parquet.")
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help='The labels, as `name = "description"` lines. Needs no examples.'),
    ] = None,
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
    """Train a task's model from a file's `label` column, or its `labels` lists.

    For justification, and the recipe `structure`, the file holds posts whose `units` mark claims and premises.
    """
    flags = task_flags_of(
        overrides, kind=kind, recipe=recipe, teacher=teacher, unlabeled=unlabeled, device=device, labels=labels
    )
    settings = settings_for(context, task, flags)
    if file and not settings.tasks[task].labels:
        _check_labeled_file(file, task, settings)
    with needing_extra("train"):
        from subtone_training.release.train import train as train_model

    result = train_model(task, settings, file, promote=promote, force=force, flags=flags)
    report_result(result, promote, as_json)


def evaluate(
    context: typer.Context,
    file: File,
    task: Task,
    kind: TaskKind = None,
    version: Annotated[str | None, typer.Option(help="A stored version to score, in place of the live one.")] = None,
    effort: Effort = None,
    recipe: Annotated[
        str | None, typer.Option(help="Cross-validate this recipe on the file, in place of scoring a stored model.")
    ] = None,
    teacher: Teacher = None,
    unlabeled: Unlabeled = None,
    device: Device = None,
    overrides: Overrides = None,
    precision: Annotated[
        float | None, typer.Option(min=0, max=1, help="Also show the thresholds that give this precision.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a task's model on a labeled file."""
    if recipe and version:
        raise SubtoneError("give --recipe or --version, not both")
    flags = task_flags_of(overrides, kind=kind, recipe=recipe, teacher=teacher, unlabeled=unlabeled, device=device)
    settings = settings_for(context, task, flags).with_effort(effort)
    _check_labeled_file(file, task, settings)
    with needing_extra("train"):
        from subtone_training.release.evaluate import evaluate_recipe, evaluate_stored

    if recipe:
        _print_figures(evaluate_recipe(task, settings, file, recipe), as_json)
        return
    evaluation = evaluate_stored(task, settings, file, version, precision)
    _print_figures(evaluation.figures, as_json)
    _print_notes(evaluation.notes)
    if precision is not None and "threshold" not in evaluation.figures:
        _print_notes([f"No one threshold gives a precision of {precision}"])


def _parse_period(period: str) -> float:
    match = re.fullmatch(r"([1-9]\d*)([smhd])", period)
    if not match:
        raise typer.BadParameter("give a period such as 30m, 24h or 7d")
    count, unit = match.groups()
    return int(count) * _SECONDS_PER_UNIT[unit]


def rebuild(
    context: typer.Context,
    task: Task,
    base: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A labeled file to learn from as well; repeat for more.")
    ] = None,
    every: Annotated[
        float | None, typer.Option(parser=_parse_period, metavar="PERIOD", help="Repeat, as in 24h.")
    ] = None,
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
    flags = task_flags_of(overrides, kind=kind, teacher=teacher, device=device)
    settings = settings_for(context, task, flags, metrics_port=metrics_port, metrics_host=metrics_host)
    with needing_extra("train"):
        from subtone_training.release.rebuild import run, schedule
        from subtone_training.release.trainers.registry import open_trainer

    def rebuild_once() -> run.RebuildOutcome:
        outcome, message = run.rebuild(task, settings, base or [])
        if outcome in ("promoted", "refused"):
            print(f"{task}: {outcome} {message}", flush=True)
        else:
            print(f"{task}: no new model; {message}", flush=True)
        return outcome

    if not every:
        rebuild_once()
        return
    # Wrong settings must end the command now, since the schedule only logs a failure and tries again.
    open_trainer(task, settings)
    schedule.repeat(task, rebuild_once, every, settings)


def task_flags_of(overrides: list[str] | None, **named_flags: Any) -> dict[str, Any]:
    """Return the task's settings that the command line gives. A `--set` value that is not TOML is a string."""
    flags = {name: value for name, value in named_flags.items() if value}
    for override in overrides or ():
        try:
            flags |= tomllib.loads(override)
        except tomllib.TOMLDecodeError:
            name, _, value = override.partition("=")
            flags[name] = value
    return flags


def settings_for(context: typer.Context, task: str, task_flags: dict[str, Any], **other_flags: Any) -> "Settings":
    from subtone_workers.runtime.models.store import check_name
    from subtone_workers.runtime.models.task_sections import warn_of_unused_sections

    if "kind" in task_flags:
        # Once it is among the settings, a mistyped flag would be blamed on them.
        settings_of(context).kind(task_flags["kind"])
    settings = settings_of(context, tasks={check_name(task): task_flags}, **other_flags)
    if "teacher" in task_flags:
        check_model_folder(settings.tasks[task].teacher)
    warn_of_unused_sections(settings, new_tasks=[task])
    return settings


def _check_labeled_file(file: Path, task: str, settings: "Settings") -> None:
    """Fail before the training libraries are imported, which takes seconds."""
    from subtone_training.data.label_column import require_label_column
    from subtone_training.release.live_model import LiveModel, kind_name_of, warn_of_default_kind
    from subtone_workers.runtime.models.store import ModelStore

    live = LiveModel.find(ModelStore(settings.model_store_location), task)
    kind = settings.kind(kind_name_of(task, settings, live.manifest))
    warn_of_default_kind(task, settings, live.manifest)
    # Outlets may stand for labels, and posts may have marked `units` in their place.
    if not settings.tasks[task].sides and kind.name != "post":
        require_label_column(file, kind)


def report_result(result: "TrainResult", promote: bool, as_json: bool) -> None:
    """Print a new model's figures, what became of it, and what to do next."""
    _print_figures(result.manifest.scores, as_json)
    _print_notes(result.notes)
    task = result.manifest.task
    version = result.manifest.version
    reasons = printable(". ".join(result.objections))
    promote_command = f"subtone models promote {version} --task {task}"
    if result.is_refused:
        raise SubtoneError(
            f"{task} {version} is refused: it is stored, but not live. {reasons}. To use it all the same, "
            f"give --force, or run: {promote_command}"
        )
    if reasons:
        typer.echo(f"\nWarning: {reasons}.", err=True)
    if promote:
        label_command = f"subtone label FILE --task {task}"
        typer.echo(f"\n{task} {version} is live. Next: {label_command}", err=True)
    else:
        typer.echo(f"\n{task} {version} is stored. Next: {promote_command}", err=True)


def _print_notes(notes: Sequence[str]) -> None:
    if notes:
        typer.echo(err=True)
    for note in notes:
        typer.echo(f"{printable(note)}.", err=True)


def _print_figures(figures: dict[str, float], as_json: bool) -> None:
    if as_json:
        print_json(figures)
        return
    header = ["Figure", "Model"]
    if "examples" in figures:
        header = [f"On {figures['examples']:,.0f} examples", "Model", "95% interval"]
    if "baseline_auc" in figures:
        header.append("TF-IDF baseline")
    rows = []
    for name in figures:
        if _has_own_row(name):
            rows.append(_figure_row(name, figures)[: len(header)])
    if rows:
        print_table(header, rows)


def _has_own_row(name: str) -> bool:
    return name != "examples" and not name.endswith(("_low", "_high")) and not name.startswith("baseline_")


def _figure_row(name: str, figures: Mapping[str, float]) -> list[str]:
    interval = ""
    if f"{name}_low" in figures:
        interval = f"{figures[f'{name}_low']:.3f} to {figures[f'{name}_high']:.3f}"
    baseline = ""
    if f"baseline_{name}" in figures:
        baseline = f"{figures[f'baseline_{name}']:.3f}"
    value = f"{figures[name]:.3f}"
    if name == "events_per_second":
        value = f"{figures[name]:,.0f}"
    elif name.startswith("threshold"):
        # With all of a score's decimals, since it is copied into the settings.
        value = f"{figures[name]:.4f}"
    return [name, value, interval, baseline]
