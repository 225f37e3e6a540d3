"""Chooses a task's teacher among a frozen transformer, a tuned one, a linear model and their blends."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as replace_fields
from numpy.typing import NDArray

from subtone_schemas.manifest import EncoderRules
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.tagged_texts import Rows, TaggedTexts
from subtone_training.recipes.cascade.blend import Blend, fit_blend, held_out_loss
from subtone_training.recipes.cascade.head import fit_head, head_from_descriptions
from subtone_training.recipes.cascade.in_parallel import in_parallel
from subtone_training.recipes.cascade.linear import fit_linear, is_affordable, linear_logits
from subtone_training.recipes.cascade.pretrained import Pretrained, SentenceEncoder, export_transformer
from subtone_training.recipes.cascade.tuning import fine_tune
from subtone_workers.core.runners.cascade.linear import SparseLinear
from subtone_workers.core.runners.cascade.teacher import ENCODER_GRAPH, ENCODER_TOKENIZER, HEAD, LINEAR, Head, Teacher
from subtone_workers.core.runners.cascade.transformer import Transformer
from subtone_workers.core.runners.scores import Floats

log = logging.getLogger(__name__)
_USUAL_HEAD_WEIGHT = 1.0
_USUAL_LINEAR_WEIGHT = 2.0
_LEAST_GAIN = 0.02
"""The share by which the transformer must lower the linear model's loss, to be worth its time."""
_LONGEST_TO_TUNE_ON = 100
"""A median in tokens. On longer texts tuning takes many times as long, and the linear model adds more."""


@dataclass(frozen=True)
class Encoder:
    """A transformer as it is served. Heads are fitted on these very features, so int8 costs them little."""

    graph: bytes
    tokenizer: bytes
    rules: EncoderRules
    transformer: Transformer

    @classmethod
    def of(cls, graph: bytes, tokenizer: bytes, rules: EncoderRules) -> "Encoder":
        return cls(graph, tokenizer, rules, Transformer(graph, tokenizer, rules))

    def features(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return in_parallel(self.transformer.features, texts, "The transformer reads")


@dataclass(frozen=True)
class TeacherParts:
    """What a teacher is made of. The encoder and its head come together."""

    encoder: Encoder | None = None
    head: Head | None = None
    linear: SparseLinear | None = None

    @property
    def served(self) -> Teacher:
        return Teacher(self.encoder.transformer if self.encoder else None, self.head, self.linear)

    @property
    def files(self) -> dict[str, bytes]:
        files = {}
        if self.encoder and self.head:
            files[ENCODER_GRAPH] = self.encoder.graph
            files[ENCODER_TOKENIZER] = self.encoder.tokenizer
            files[HEAD] = self.head.to_file()
        if self.linear:
            files[LINEAR] = self.linear.to_file()
        return files

    @property
    def description(self) -> str:
        parts = []
        if self.encoder:
            parts.append(f"{'tuned' if self.encoder.rules.is_tuned else 'frozen'} {self.encoder.rules.name}")
        if self.linear:
            parts.append("a linear model")
        return " plus ".join(parts)

    def logits(self, texts: Sequence[str]) -> Floats:
        return in_parallel(self.served.logits, texts, "The teacher scores")

    def weighted(self, blend: Blend) -> "TeacherParts":
        """Fold the blend into the parts, whose sum is then calibrated. The head's weight comes first."""
        head = self.head
        linear = self.linear
        bias = np.float32(blend.bias)
        if head:
            weight = np.float32(blend.weights[0])
            head = Head(head.weights * weight, head.bias * weight + bias)
            bias = np.float32(0)
        if linear:
            weight = np.float32(blend.weights[-1])
            linear = replace(linear, weights=linear.weights * weight, bias=linear.bias * weight + bias)
        return TeacherParts(self.encoder, head, linear)


class TrainedTeacher(NamedTuple):
    parts: TeacherParts
    held_out_logits: Floats
    """For the rows of the folds, end to end, from models that did not learn from them."""
    baseline_logits: Floats | None
    """The linear model's, likewise."""


class _Candidate(NamedTuple):
    parts: TeacherParts
    """Before the blend."""
    blend: Blend
    held_out_logits: Floats
    loss: float


def teacher_from_descriptions(
    pretrained: Pretrained, descriptions: Sequence[str], is_multi_label: bool
) -> TeacherParts:
    """Return a teacher that gives a text the label whose description is most like it."""
    encoder = _frozen_encoder(pretrained)
    return TeacherParts(encoder, head_from_descriptions(encoder.features(descriptions), is_multi_label))


def train_teacher(
    data: TaggedTexts, folds: Sequence[Rows], pretrained: Pretrained | None, options: TaskSettings
) -> TrainedTeacher:
    """With one fold, the teacher learns from the other rows. With several or none, it learns from all at the end."""
    return _TeacherSearch(data, folds, options).run(pretrained)


class _TeacherSearch:
    def __init__(self, data: TaggedTexts, folds: Sequence[Rows], options: TaskSettings) -> None:
        self._data = data
        self._folds = folds
        self._options = options
        self._held_out = data.take(np.concatenate([np.zeros(0, np.intp), *folds]))
        self._final_rows = self._rows_beside(folds[0]) if len(folds) == 1 else np.arange(len(data))

    def run(self, pretrained: Pretrained | None) -> TrainedTeacher:
        linear = None
        linear_held_out = None
        if pretrained is None or is_affordable(self._data):
            log.info("Fitting the linear model")
            linear, linear_held_out = self._fit_linear()
        baseline = None
        if linear:
            baseline = self._candidate(TeacherParts(linear=linear), None, linear_held_out)

        chosen = baseline
        if pretrained:
            candidates = []
            for encoder, head, head_held_out in self._fit_transformers(pretrained):
                candidates.append(self._candidate(TeacherParts(encoder, head, linear), head_held_out, linear_held_out))
            chosen = min(candidates, key=lambda candidate: candidate.loss)
            # A few held-out texts cannot show that the transformer's knowledge of other words is worth nothing.
            if baseline and len(self._folds) == 1 and chosen.loss > (1 - _LEAST_GAIN) * baseline.loss:
                chosen = baseline
        assert chosen
        baseline_logits = baseline.held_out_logits if baseline else None
        return TrainedTeacher(chosen.parts.weighted(chosen.blend), chosen.held_out_logits, baseline_logits)

    def _rows_beside(self, fold: Rows) -> Rows:
        return np.setdiff1d(np.arange(len(self._data)), fold)

    def _fit_linear(self) -> tuple[SparseLinear, Floats]:
        final_model = fit_linear(self._data.take(self._final_rows), self._options.seed)
        held_out = [np.zeros((0, len(self._data.labels)))]
        for fold in self._folds:
            model = final_model
            if len(self._folds) > 1:
                model = fit_linear(self._data.take(self._rows_beside(fold)), self._options.seed)
            held_out.append(linear_logits(model, self._data.take(fold).texts))
        return final_model, np.concatenate(held_out)

    def _fit_transformers(self, pretrained: Pretrained) -> list[tuple[Encoder, Head, Floats]]:
        """Return the frozen one and perhaps the tuned one, each with its head and its held-out logits."""
        frozen = _frozen_encoder(pretrained)
        features = frozen.features(self._data.texts)
        final_data = self._data.take(self._final_rows)
        final_head = fit_head(features[self._final_rows], final_data)
        held_out = [np.zeros((0, len(self._data.labels)))]
        for fold in self._folds:
            head = final_head
            if len(self._folds) > 1:
                rows = self._rows_beside(fold)
                head = fit_head(features[rows], self._data.take(rows))
            held_out.append(head.logits(features[fold]))
        fitted = [(frozen, final_head, np.concatenate(held_out))]

        token_ids = self._ids_to_tune_on(frozen, final_data)
        if token_ids:
            options = self._options
            module = SentenceEncoder(pretrained.model)
            tuned = fine_tune(module, final_head, token_ids, final_data, options.device, options.seed)
            rules = replace_fields(pretrained.rules, is_tuned=True)
            encoder = Encoder.of(export_transformer(tuned.encoder), pretrained.tokenizer, rules)
            fitted.append((encoder, tuned.head, tuned.head.logits(encoder.features(self._held_out.texts))))
        return fitted

    def _ids_to_tune_on(self, encoder: Encoder, data: TaggedTexts) -> list[list[int]]:
        """Return none if the transformer is to stay frozen. Tuning is too slow to do for each of several folds."""
        if len(self._folds) != 1 or self._options.tune_teacher is False:
            return []
        token_ids = [encoder.transformer.pieces.ids(text) for text in data.texts]
        are_short = np.median([len(ids) for ids in token_ids]) <= _LONGEST_TO_TUNE_ON
        if are_short or self._options.tune_teacher:
            return token_ids
        return []

    def _candidate(self, parts: TeacherParts, head_logits: Floats | None, linear_logits: Floats | None) -> _Candidate:
        logits = []
        usual_weights = []
        if head_logits is not None:
            logits.append(head_logits)
            usual_weights.append(_USUAL_HEAD_WEIGHT)
        if linear_logits is not None:
            logits.append(linear_logits)
            usual_weights.append(_USUAL_LINEAR_WEIGHT)
        blend = fit_blend(logits, usual_weights, self._held_out)
        blended = blend.logits(logits)
        loss = held_out_loss(blended, self._held_out)
        if len(self._held_out):
            log.info("Held-out loss of %s: %.3f", parts.description, loss)
        return _Candidate(parts, blend, blended, loss)


def _frozen_encoder(pretrained: Pretrained) -> Encoder:
    log.info("Exporting %s", pretrained.rules.name)
    return Encoder.of(export_transformer(SentenceEncoder(pretrained.model)), pretrained.tokenizer, pretrained.rules)
