"""The interface of every trainer."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from subtone_schemas.errors import SubtoneError
from subtone_training.evaluation.metrics import Figures
from subtone_training.release.gate.verdict import Candidate
from subtone_training.release.provenance.fingerprint import Fingerprint
from subtone_training.release.task import Task
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.base import Runner
from subtone_workers.runtime.archive.examples import KeptExample

Model = TypeVar("Model", bound=Runner[Any])


@dataclass(frozen=True)
class TrainedModel:
    """A finished bundle that is not stored yet."""

    bundle: Bundle
    examples: Sequence[KeptExample] = field(default_factory=list)
    """To be kept in the archive, for later rebuilds."""
    objections: list[str] = field(default_factory=list)
    """The gate's reasons not to make it live."""
    notes: list[str] = field(default_factory=list)
    """What a person should know beside the figures."""


@dataclass(frozen=True)
class Attempt:
    """A rebuild's candidate, with what it was made from, so that no later rebuild makes it again."""

    candidate: Candidate
    fingerprint: Fingerprint
    label_hashes: Collection[int]
    text_hashes: Collection[int] = ()
    """Of the archived texts, where those alone can make a new model."""


class NothingNewError(Exception):
    """An earlier training had all that a rebuild has."""


class Evaluation(NamedTuple):
    figures: Figures
    notes: Sequence[str] = ()


class Trainer(ABC, Generic[Model]):
    """Trains, cross-validates and scores one runner's models for one task.

    A new trainer derives from this, and gets a line in `registry.py`.
    """

    own_recipes: ClassVar[tuple[str, ...]] = ()
    """Naming one of these recipes selects this trainer, whatever runner the live model has."""
    other_recipes: ClassVar[tuple[str, ...] | None] = None
    """The further recipes that it takes. None stands for all that are no trainer's own."""
    learns_from: ClassVar[str]
    """What its files hold, in words for a message."""

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def check_settings(self) -> None:
        """Raise `SubtoneError` if the task's kind or recipe does not suit this runner."""

    @abstractmethod
    def train(self, path: Path | None) -> TrainedModel:
        """Train the task's recipe on a labeled file, or with none, on what its settings name."""

    def rebuild(self, base_files: Sequence[Path]) -> Attempt:
        """Make a candidate from the archive and these labeled files, or raise `NothingNewError` or `TooFewLabelsError`.

        A trainer whose models cannot learn from feedback leaves this as it is.
        """
        raise SubtoneError(
            f"{self.task.name} learns from {self.learns_from}, which feedback does not hold; use `subtone train`"
        )

    @abstractmethod
    def cross_validate(self, path: Path, recipe: str) -> Figures:
        """Score a recipe on a labeled file, and keep no model."""

    @abstractmethod
    def score(self, model: Model, bundle: Bundle, path: Path, precision: float | None = None) -> Evaluation:
        """Score a stored model, which was loaded from `bundle`. With `precision`, add the thresholds that give it."""
