"""Makes the labeling role for a choice of tasks."""

import logging
from collections.abc import Sequence

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.runners.base import StatefulRunner
from subtone_workers.roles.label.routes import RoutedModelLoader, idle_route_warnings
from subtone_workers.roles.label.stateful import StatefulWorker
from subtone_workers.roles.label.stateless import StatelessWorker
from subtone_workers.runtime.loop.role import Role, default_group
from subtone_workers.runtime.models.serving import (
    FollowedTask,
    ModelLoader,
    check_kind,
    kind_of_model,
    skipped_kind_warnings,
)
from subtone_workers.runtime.models.task_sections import warn_of_unused_sections

log = logging.getLogger(__name__)


def make_worker(settings: Settings, tasks: Sequence[str] | None) -> Role:
    """Without `tasks`, the worker runs every kind's default ones."""
    named_tasks = sorted(set(tasks or ()))
    group = default_group("worker", *named_tasks)
    loader = RoutedModelLoader(settings)
    if named_tasks:
        followed = [FollowedTask(loader, task) for task in named_tasks]
    else:
        followed = _follow_default_tasks(settings, loader)
    kinds = settings.all_kinds
    if named_tasks:
        kinds = [kind_of_model(settings, task.served.live.manifest) for task in followed]
    for kind in kinds:
        loader.check_routed_tasks(kind)
    warn_of_unused_sections(settings)

    for task in followed:
        runner = task.served.live
        if not isinstance(runner, StatefulRunner):
            continue
        if len(followed) > 1:
            raise SubtoneError(
                f"{task.task} keeps state, and needs a process of its own: subtone worker --task {task.task}"
            )
        return StatefulWorker(settings, group, runner)
    return StatelessWorker(settings, group, followed)


def _follow_default_tasks(settings: Settings, loader: ModelLoader) -> list[FollowedTask]:
    for warning in skipped_kind_warnings(settings) + idle_route_warnings(settings):
        log.warning("%s", warning)
    followed = []
    for kind in settings.all_kinds:
        for name in sorted(set(kind.tasks)):
            task = FollowedTask(loader, name)
            check_kind(name, task.kind, kind)
            followed.append(task)
    if not followed:
        raise SubtoneError("no kind has a default task; name one with --task")
    return followed
