"""What every recipe is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading, Window
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.terms import LinearPath
from subtone_training.recipes.networks.classifier import Classifier
from subtone_workers.core.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from subtone_training.recipes.encoder import Encoder

Scorer = Callable[[Sequence[Event]], NDArray[np.float64]]
"""Returns a row of logits for each event."""


@dataclass
class Workbench:
    """Lasts for all folds of one training, so that work which uses no labels is done once."""

    settings: TaskSettings
    unlabeled: Sequence[Event] = ()
    pretrained: dict[str, Any] = field(default_factory=dict)

    @property
    def reading(self) -> Reading:
        return Reading(fields=self.settings.fields)

    @cached_property
    def encoder(self) -> "Encoder | None":
        if self.settings.teacher == "none":
            return None
        from subtone_training.recipes.encoder import Encoder

        return Encoder(self.settings.teacher, self.settings.device)


@dataclass(frozen=True)
class Servable:
    """The parts of a graph. Its logits are the sum of the network's and the linear path's."""

    reading: Reading
    window: Window
    vocabulary: Vocabulary
    network: Classifier | None = None
    linear: LinearPath | None = None
