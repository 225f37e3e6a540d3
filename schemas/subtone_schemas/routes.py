"""Routes, which send a copy of an output to another topic by its label, and where they may lead."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Protocol, Self

from pydantic import Field, model_validator

from subtone_schemas.labeled import Abstention
from subtone_schemas.manifest import NAME_PATTERN
from subtone_schemas.section import Section


class Route(Section):
    """One entry of `routes` in `[kinds.<name>]`."""

    task: str = Field(pattern=f"^{NAME_PATTERN}$")
    topic: str
    label: str | None = Field(default=None, min_length=1)
    min_score: float | None = Field(default=None, ge=0, le=1)
    """The label must be chosen, and also have this score."""
    abstained: Abstention | None = None

    @model_validator(mode="after")
    def _check_condition(self) -> Self:
        if (self.label is None) == (self.abstained is None):
            raise ValueError("a route needs either `label` or `abstained`")
        if self.min_score is not None and self.label is None:
            raise ValueError("`min_score` is that of a `label`, and does not go with `abstained`")
        return self


class RoutedKind(Protocol):
    """The part of a `Kind` that says where its events come from and go."""

    @property
    def name(self) -> str: ...
    @property
    def topics(self) -> Sequence[str]: ...
    @property
    def output(self) -> str: ...
    @property
    def routes(self) -> Sequence[Route]: ...


def topics_of(routes: Sequence[Route]) -> list[str]:
    return list(dict.fromkeys(route.topic for route in routes))


def check_destinations(kinds: Sequence[RoutedKind], shared_topics: Collection[str]) -> None:
    """A route may lead to a topic of the user's, or to another kind's input if no way leads back."""
    kind_by_input: dict[str, str] = {}
    for kind in kinds:
        kind_by_input |= dict.fromkeys(kind.topics, kind.name)
    kind_by_output = {kind.output: kind.name for kind in kinds}

    senders: dict[str, list[str]] = {kind.name: [] for kind in kinds}
    for kind in kinds:
        for topic in topics_of(kind.routes):
            place = f"kinds.{kind.name} has a route to {topic}"
            if topic in shared_topics:
                raise ValueError(f"{place}, which is one of Subtone's own topics")
            if topic in kind_by_output:
                raise ValueError(f"{place}, which is the output of the kind {kind_by_output[topic]}")
            if topic in kind_by_input:
                senders[kind_by_input[topic]].append(kind.name)
    _refuse_loop(senders)


def _refuse_loop(senders: Mapping[str, Sequence[str]]) -> None:
    try:
        TopologicalSorter(senders).prepare()
    except CycleError as error:
        _, kinds_in_loop = error.args
        way = " -> ".join(kinds_in_loop)
        raise ValueError(f"routes loop ({way}): a worker would read its own output for ever") from None
