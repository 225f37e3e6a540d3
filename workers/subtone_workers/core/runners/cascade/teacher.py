"""The slow and accurate tier: a head on a transformer, a linear model, or the sum of both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.arrays import arrays_from_file, arrays_to_file
from subtone_workers.core.runners.cascade.linear import SparseLinear
from subtone_workers.core.runners.cascade.transformer import Transformer
from subtone_workers.core.runners.scores import Floats
from subtone_workers.core.text.batch import IsOverdue, never_overdue
from subtone_workers.core.text.words import split_words

ENCODER_GRAPH = "encoder.onnx"
ENCODER_TOKENIZER = "tokenizer.json"
HEAD = "head.npz"
LINEAR = "linear.npz"
TEACHER_FILES = (ENCODER_GRAPH, ENCODER_TOKENIZER, HEAD, LINEAR)


def has_teacher(bundle: Bundle) -> bool:
    return ENCODER_GRAPH in bundle.files or LINEAR in bundle.files


@dataclass(frozen=True)
class Head:
    """Logits from a transformer's features."""

    weights: NDArray[np.float32]
    """A row for each feature, and a column for each label."""
    bias: NDArray[np.float32]

    def logits(self, features: NDArray[np.float32]) -> Floats:
        # In doubles, so that how BLAS splits a batch cannot show in a rounded score.
        return np.asarray(features.astype(np.float64) @ self.weights + self.bias)

    def to_file(self) -> bytes:
        return arrays_to_file({"weights": self.weights, "bias": self.bias})


@dataclass(frozen=True)
class Teacher:
    """Its logits are calibrated. The transformer and its head come together."""

    transformer: Transformer | None
    head: Head | None
    linear: SparseLinear | None

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        transformer = None
        head = None
        linear = None
        if ENCODER_GRAPH in bundle.files and bundle.manifest.encoder:
            graph = bundle.file(ENCODER_GRAPH)
            transformer = Transformer(graph, bundle.file(ENCODER_TOKENIZER), bundle.manifest.encoder)
            head = Head(**arrays_from_file(bundle.file(HEAD)))
        if LINEAR in bundle.files:
            linear = SparseLinear.from_file(bundle.file(LINEAR))
        return cls(transformer, head, linear)

    def logits(self, texts: Sequence[str], is_overdue: IsOverdue = never_overdue) -> Floats:
        """Return a row for each text, or once overdue perhaps only for the first ones."""
        parts = []
        if self.transformer and self.head:
            features = self.transformer.features(texts, is_overdue)
            texts = texts[: len(features)]
            parts.append(self.head.logits(features))
        if self.linear:
            parts.append(self.linear.logits(split_words(texts)))
        return np.asarray(np.sum(parts, axis=0))
