"""Chooses a task's teacher among a frozen transformer, a tuned one, a linear model and their blends."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subtone_schemas.tasks import TaskSettings
from subtone_training.data.tagged_texts import Rows, TaggedTexts
from subtone_training.recipes.cascade.blend import Blend, fit_blend, held_out_loss, usual_blend
from subtone_training.recipes.cascade.embedding import TokenizedTexts, embed
from subtone_training.recipes.cascade.learners import (
    CrossValidation,
    FrozenLearner,
    LinearLearner,
    TunedLearner,
)
from subtone_training.recipes.cascade.linear import is_affordable
from subtone_training.recipes.cascade.pretrained import Pretrained, SentenceEncoder
from subtone_training.recipes.cascade.teacher import Encoder, TeacherParts
from subtone_training.recipes.cascade.tuning import EncoderWithHead, affordable_epochs
from subtone_workers.core.runners.scores import Floats

log = logging.getLogger(__name__)
_LEAST_GAIN = 0.02
"""The share by which the transformer must lower the linear model's loss, to be worth its time."""
_FEWEST_HELD_OUT_TO_TUNE = 50
"""Fewer cannot show whether tuning helps."""


class TrainedTeacher(NamedTuple):
    parts: TeacherParts
    held_out_logits: Floats
    """For the rows of the folds, end to end, from models that did not learn from them."""
    baseline_logits: Floats | None
    """The linear model's, likewise."""


class _Blended(NamedTuple):
    blend: Blend
    held_out_logits: Floats
    loss: float


class _Candidate(NamedTuple):
    transformer: CrossValidation[EncoderWithHead]
    is_tuned: bool
    blended: _Blended


def train_teacher(
    data: TaggedTexts, folds: Sequence[Rows], pretrained: Pretrained | None, options: TaskSettings
) -> TrainedTeacher:
    """With one fold, the teacher learns from the other rows. With several or none, it learns from all at the end."""
    return _TeacherSearch(data, folds, options, needs_linear=pretrained is None).run(pretrained)


class _TeacherSearch:
    def __init__(self, data: TaggedTexts, folds: Sequence[Rows], options: TaskSettings, needs_linear: bool) -> None:
        self._data = data
        self._folds = folds
        self._options = options
        self._held_out = data.take(np.concatenate([np.zeros(0, np.intp), *folds]))
        self._linear = None
        self._linear_logits = None
        self._baseline = None
        if needs_linear or is_affordable(data):
            log.info("Fitting the linear model")
            validation = CrossValidation(LinearLearner(data, options.seed), folds)
            self._linear = validation.final_model()
            self._linear_logits = validation.logits
            self._baseline = self._blend(head_logits=None)
            self._report("the linear model", self._baseline)

    def run(self, pretrained: Pretrained | None) -> TrainedTeacher:
        if pretrained:
            best = min(self._candidates(pretrained), key=lambda candidate: candidate.blended.loss)
            if self._is_worth_its_time(best):
                return self._exported(best, pretrained)
        assert self._baseline
        return self._teacher(TeacherParts(linear=self._linear), self._baseline)

    def _candidates(self, pretrained: Pretrained) -> list[_Candidate]:
        encoder = SentenceEncoder(pretrained.model).to(self._options.device)
        texts = TokenizedTexts.of(self._data.texts, pretrained)
        frozen = FrozenLearner(self._data, encoder, embed(encoder, texts))
        candidates = [self._candidate(CrossValidation(frozen, self._folds), is_tuned=False)]
        epochs = self._epochs_of_tuning(encoder, texts)
        if epochs:
            log.info("Tuning the transformer")
            tuned = TunedLearner(frozen, texts, epochs, self._options.seed)
            candidates.append(self._candidate(CrossValidation(tuned, self._folds), is_tuned=True))
        return candidates

    def _epochs_of_tuning(self, encoder: SentenceEncoder, texts: TokenizedTexts) -> float:
        """Return 0 if the transformer is to stay frozen."""
        if self._options.tune_teacher is False or len(self._held_out) < _FEWEST_HELD_OUT_TO_TUNE:
            return 0
        epochs = affordable_epochs(encoder, texts, len(self._folds))
        if len(self._folds) == 1 or epochs >= 1:
            return epochs
        return 1 if self._options.tune_teacher else 0

    def _candidate(self, transformer: CrossValidation[EncoderWithHead], is_tuned: bool) -> _Candidate:
        blended = self._blend(transformer.logits)
        self._report(f"the teacher with a {'tuned' if is_tuned else 'frozen'} transformer", blended)
        return _Candidate(transformer, is_tuned, blended)

    def _is_worth_its_time(self, candidate: _Candidate) -> bool:
        # A few held-out texts cannot show that the transformer's knowledge of other words is worth nothing.
        if not self._baseline or len(self._folds) != 1:
            return True
        return candidate.blended.loss <= (1 - _LEAST_GAIN) * self._baseline.loss

    def _exported(self, candidate: _Candidate, pretrained: Pretrained) -> TrainedTeacher:
        module, head = candidate.transformer.final_model()
        encoder = Encoder.exported(module, pretrained, candidate.is_tuned)
        blended = candidate.blended
        if len(self._folds) == 1:
            # So that the blend, the thresholds and the score are those of the int8 graph that is served.
            blended = self._blend(head.logits(encoder.features(self._held_out.texts)))
        return self._teacher(TeacherParts(encoder, head, self._linear), blended)

    def _teacher(self, parts: TeacherParts, blended: _Blended) -> TrainedTeacher:
        baseline_logits = self._baseline.held_out_logits if self._baseline else None
        return TrainedTeacher(parts.weighted(blended.blend), blended.held_out_logits, baseline_logits)

    def _blend(self, head_logits: Floats | None) -> _Blended:
        logits = [part for part in (head_logits, self._linear_logits) if part is not None]
        usual = usual_blend(has_head=head_logits is not None, has_linear=self._linear is not None)
        blend = fit_blend(logits, usual.weights, self._held_out)
        blended_logits = blend.logits(logits)
        return _Blended(blend, blended_logits, held_out_loss(blended_logits, self._held_out))

    def _report(self, description: str, blended: _Blended) -> None:
        if len(self._held_out):
            log.info("Held-out loss of %s: %.3f", description, blended.loss)
