"""What every recipe is given besides its dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import AUTO, TaskSettings

if TYPE_CHECKING:
    from subtone_training.recipes.encoder import Encoder

Scorer = Callable[[Sequence[Event]], NDArray[np.float64]]
"""Returns a row of logits for each event."""


@dataclass
class Workbench:
    """The settings and resources of one training. It lasts for all folds, so work that uses no labels is done once."""

    settings: TaskSettings
    unlabeled: Sequence[Event] = ()
    pretrained: dict[str, Any] = field(default_factory=dict)
    """What a recipe has learned from the unlabeled texts or loaded, under a name of its choice."""
    tagger: str = Settings.model_fields["tagger"].default
    """The spaCy pipeline, for features that use parts of speech."""

    def __post_init__(self) -> None:
        defaults = {"recipe": "distill", "teacher": "intfloat/e5-small-v2", "device": "cpu"}
        left_to_us = {name: value for name, value in defaults.items() if getattr(self.settings, name) == AUTO}
        self.settings = self.settings.model_copy(update=left_to_us)

    @property
    def reading(self) -> Reading:
        return Reading(fields=self.settings.fields)

    @cached_property
    def encoder(self) -> "Encoder | None":
        """The pretrained transformer that the settings name as the teacher."""
        if self.settings.teacher == "none":
            return None
        # Importing transformers takes seconds.
        from subtone_training.recipes.encoder import Encoder

        return Encoder(self.settings.teacher, self.settings.device)
