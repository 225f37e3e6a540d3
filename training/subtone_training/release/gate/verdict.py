"""What the gate says of a rebuild's model."""

from dataclasses import dataclass, replace
from typing import Self

from subtone_training.evaluation.metrics import Figures
from subtone_workers.core.bundle import Bundle


@dataclass(frozen=True)
class Verdict:
    """The reasons to refuse a model, if any, and the figures behind them."""

    objections: list[str]
    figures: Figures

    def with_objection(self, objection: str) -> Self:
        return replace(self, objections=[*self.objections, objection])


@dataclass(frozen=True)
class Candidate:
    """A model that the gate has judged."""

    bundle: Bundle
    verdict: Verdict
    note: str
    """How it was made, for the model history."""

    @property
    def passes(self) -> bool:
        return not self.verdict.objections
