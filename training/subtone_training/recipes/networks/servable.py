"""What a recipe gives back."""

from dataclasses import dataclass
from typing import Self

from subtone_schemas.manifest import Reading, Window
from subtone_training.data.terms import LinearPath
from subtone_training.recipes.networks.classifier import Classifier
from subtone_workers.core.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Servable:
    """A trained model that can be exported. Its logits are the sum of the network's and the linear path's."""

    reading: Reading
    window: Window
    vocabulary: Vocabulary
    network: Classifier | None = None
    linear: LinearPath | None = None

    @classmethod
    def without_network(cls, reading: Reading, linear: LinearPath) -> Self:
        return cls(reading, Window(1), Vocabulary([]), linear=linear)
