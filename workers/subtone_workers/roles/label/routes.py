"""Checks routes against models, and picks the outputs that they copy."""

from collections.abc import Collection, Sequence
from typing import Any

from subtone_schemas.errors import SettingsMismatchError, SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.routes import Route
from subtone_schemas.settings import Settings
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.labeling import Runners
from subtone_workers.core.records.record import Outgoing
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.runners.cascade.decisions import label_named
from subtone_workers.runtime.models.serving import ModelLoader, check_kind

Copies = dict[str, list[Outgoing]]
"""By topic."""


class Router:
    """A kind's routes for the tasks of these models. Those of other tasks are left to the workers that run them."""

    def __init__(self, kind: Kind, runners: Runners) -> None:
        """Raise `SettingsMismatchError` if a route can never match."""
        self._versions = [runner.version for runner in runners]
        self._routes_by_topic: dict[str, list[Route]] = {}
        for runner in runners:
            for route in routes_of(kind, [runner.task]):
                self._routes_by_topic.setdefault(route.topic, []).append(_fitted(route, kind, runner))

    def is_for(self, runners: Runners) -> bool:
        return self._versions == [runner.version for runner in runners]

    def copies(self, outputs: Sequence[Outgoing], events: Sequence[LabeledEvent]) -> Copies:
        """Return each topic's outputs, in order and once each. `events` are those of the outputs that have a value.

        Every topic gets every tombstone, since nothing tells where its record once went.
        """
        copies: Copies = {}
        for topic, routes in self._routes_by_topic.items():
            verdicts_by_route = [_verdicts(route, events) for route in routes]
            verdicts = map(any, zip(*verdicts_by_route, strict=True))
            copies[topic] = [output for output in outputs if output[1] is None or next(verdicts)]
        return copies


class RoutedModelLoader(ModelLoader):
    """Refuses a model that lacks a routed label, so that a worker neither starts with it nor swaps to it."""

    def open(self, bundle: Bundle) -> Runner[Any]:
        runner = super().open(bundle)
        if runner.manifest.kind in self._settings.kind_names:
            Router(self._settings.kind(runner.manifest.kind), [runner])
        return runner

    def check_routed_tasks(self, kind: Kind) -> None:
        for task in routed_tasks(kind):
            try:
                check_kind(task, self.store.live_manifest(task).kind, kind)
            except SubtoneError as error:
                raise SubtoneError(f"kinds.{kind.name}.routes: {error}") from None


def routes_of(kind: Kind, tasks: Collection[str]) -> list[Route]:
    return [route for route in kind.routes if route.task in tasks]


def routed_tasks(kind: Kind) -> list[str]:
    return sorted({route.task for route in kind.routes})


def idle_route_warnings(settings: Settings) -> list[str]:
    """Tell of the routes that a worker without `--task` leaves to another."""
    warnings = []
    for kind in settings.all_kinds:
        for task in routed_tasks(kind):
            if task not in kind.tasks:
                warnings.append(
                    f"kinds.{kind.name} has a route for {task}, which is not among its `tasks`; "
                    f"only `subtone worker --task {task}` sends to it"
                )
    return warnings


def _fitted(route: Route, kind: Kind, runner: Runner[Any]) -> Route:
    """Return the route with its label spelled as the model does."""
    setting = f"kinds.{kind.name}.routes"
    if route.label is None:
        return route
    if route.min_score is not None and not runner.gives_scores:
        raise SettingsMismatchError(f"{setting} has a `min_score` for {runner.task}, which gives no scores")
    return route.model_copy(update={"label": label_named(route.label, runner.manifest, setting)})


def _verdicts(route: Route, events: Sequence[LabeledEvent]) -> list[bool]:
    task = route.task
    results = [event.labels[task] for event in events]
    label = route.label
    if label is None:
        return [result.abstained == route.abstained for result in results]
    min_score = route.min_score
    if min_score is None:
        return [label in result.chosen_labels for result in results]
    return [label in result.chosen_labels and (result.scores or {})[label] >= min_score for result in results]
