"""Checks that a worker could load its models."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from subtone_schemas.errors import SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.roles.label.routes import RoutedModelLoader, idle_route_warnings
from subtone_workers.runtime.models.serving import check_kind, kind_of_model, skipped_kind_warnings
from subtone_workers.runtime.models.task_sections import unused_section_warnings
from subtone_workers.tools.doctor.finding import SetupFinding


@dataclass
class ModelChecks:
    """The findings, and what the models that loaded ask of a worker."""

    findings: list[SetupFinding] = field(default_factory=list)
    kinds: dict[str, Kind] = field(default_factory=dict)
    keeps_state: bool = False


def check_models(settings: Settings, named_tasks: Sequence[str]) -> ModelChecks:
    """Load the live model of each named task, or else of every kind's default tasks."""
    checks = ModelChecks()
    for task in named_tasks or _default_tasks(settings):
        try:
            runner = RoutedModelLoader(settings).load_live(task)
            kind = kind_of_model(settings, runner.manifest)
            if not named_tasks:
                _check_listed_under_own_kind(settings, task, kind)
        except (SubtoneError, OSError) as error:
            checks.findings.append(SetupFinding.failed("model", str(error)))
            continue
        checks.findings.append(SetupFinding.passed("model", f"{task} {runner.version}"))
        checks.kinds[kind.name] = kind
        checks.keeps_state |= runner.keeps_state
    checks.findings += _check_routed_tasks(settings, checks.kinds.values() if named_tasks else settings.all_kinds)
    if not named_tasks:
        warnings = skipped_kind_warnings(settings) + idle_route_warnings(settings)
        checks.findings += [SetupFinding.warning("model", warning) for warning in warnings]
    if checks.kinds:
        # A model has loaded, so the store can be read.
        checks.findings += [SetupFinding.warning("model", warning) for warning in unused_section_warnings(settings)]
    return checks


def _check_routed_tasks(settings: Settings, kinds: Iterable[Kind]) -> Iterator[SetupFinding]:
    for kind in kinds:
        if not kind.routes:
            continue
        try:
            RoutedModelLoader(settings).check_routed_tasks(kind)
        except (SubtoneError, OSError) as error:
            yield SetupFinding.failed("model", str(error))


def _default_tasks(settings: Settings) -> list[str]:
    tasks: set[str] = set()
    for kind in settings.all_kinds:
        tasks.update(kind.tasks)
    return sorted(tasks)


def _check_listed_under_own_kind(settings: Settings, task: str, kind_of_task: Kind) -> None:
    for kind in settings.all_kinds:
        if task in kind.tasks:
            check_kind(task, kind_of_task.name, kind)
