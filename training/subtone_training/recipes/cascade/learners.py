"""The models that a teacher is chosen from, and the cross-validation that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from subtone_training.data.tagged_texts import Rows, TaggedTexts
from subtone_training.recipes.cascade.embedding import TokenizedTexts, embed
from subtone_training.recipes.cascade.head import fit_head
from subtone_training.recipes.cascade.linear import fit_linear, linear_logits
from subtone_training.recipes.cascade.pretrained import SentenceEncoder
from subtone_training.recipes.cascade.tuning import EncoderWithHead, fine_tune
from subtone_workers.core.runners.cascade.linear import SparseLinear
from subtone_workers.core.runners.scores import Floats

Model = TypeVar("Model")


class Learner(Protocol[Model]):
    @property
    def data(self) -> TaggedTexts: ...

    def fit(self, rows: Rows) -> Model: ...

    def logits(self, model: Model, rows: Rows) -> Floats: ...


class CrossValidation(Generic[Model]):
    """`logits` are for the rows of the folds, end to end, from models that did not learn from them."""

    def __init__(self, learner: Learner[Model], folds: Sequence[Rows]) -> None:
        self._learner = learner
        self._all_rows = np.arange(len(learner.data))
        self._model_of_only_fold = None
        logits = [np.zeros((0, len(learner.data.labels)))]
        for fold in folds:
            model = learner.fit(np.setdiff1d(self._all_rows, fold))
            logits.append(learner.logits(model, fold))
            if len(folds) == 1:
                self._model_of_only_fold = model
        self.logits = np.concatenate(logits)

    def final_model(self) -> Model:
        """With one fold, it has learned from the other rows. With several or none, it learns from all."""
        return self._model_of_only_fold or self._learner.fit(self._all_rows)


@dataclass(frozen=True)
class LinearLearner:
    data: TaggedTexts
    seed: int

    def fit(self, rows: Rows) -> SparseLinear:
        return fit_linear(self.data.take(rows), self.seed)

    def logits(self, model: SparseLinear, rows: Rows) -> Floats:
        return linear_logits(model, self.data.take(rows).texts)


@dataclass(frozen=True)
class FrozenLearner:
    data: TaggedTexts
    encoder: SentenceEncoder
    features: NDArray[np.float32]

    def fit(self, rows: Rows) -> EncoderWithHead:
        return EncoderWithHead(self.encoder, fit_head(self.features[rows], self.data.take(rows)))

    def logits(self, model: EncoderWithHead, rows: Rows) -> Floats:
        return model.head.logits(self.features[rows])


@dataclass(frozen=True)
class TunedLearner:
    frozen: FrozenLearner
    texts: TokenizedTexts
    epochs: float
    seed: int

    @property
    def data(self) -> TaggedTexts:
        return self.frozen.data

    def fit(self, rows: Rows) -> EncoderWithHead:
        texts = self.texts.take(rows)
        data = self.data.take(rows)
        return fine_tune(self.frozen.encoder, self.frozen.features[rows], texts, data, self.epochs, self.seed)

    def logits(self, model: EncoderWithHead, rows: Rows) -> Floats:
        return model.head.logits(embed(model.encoder, self.texts.take(rows)))
