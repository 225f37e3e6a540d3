"""What a teacher is made of, in the form in which it is served."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as replace_fields
from numpy.typing import NDArray

from subtone_schemas.manifest import EncoderRules
from subtone_training.recipes.cascade.blend import Blend
from subtone_training.recipes.cascade.in_parallel import in_parallel
from subtone_training.recipes.cascade.pretrained import Pretrained, SentenceEncoder, export_transformer
from subtone_workers.core.runners.cascade.linear import SparseLinear
from subtone_workers.core.runners.cascade.teacher import ENCODER_GRAPH, ENCODER_TOKENIZER, HEAD, LINEAR, Head, Teacher
from subtone_workers.core.runners.cascade.transformer import Transformer
from subtone_workers.core.runners.scores import Floats

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Encoder:
    """A transformer as it is served."""

    graph: bytes
    tokenizer: bytes
    rules: EncoderRules
    transformer: Transformer

    @classmethod
    def of(cls, graph: bytes, tokenizer: bytes, rules: EncoderRules) -> "Encoder":
        return cls(graph, tokenizer, rules, Transformer(graph, tokenizer, rules))

    @classmethod
    def exported(cls, module: SentenceEncoder, pretrained: Pretrained, is_tuned: bool) -> "Encoder":
        log.info("Exporting %s", pretrained.rules.name)
        rules = replace_fields(pretrained.rules, is_tuned=is_tuned)
        return cls.of(export_transformer(module), pretrained.tokenizer, rules)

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
