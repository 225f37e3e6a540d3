"""Weighs the logits of several models into one calibrated sum, from texts that none of them learned from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.recipes.cascade.loss import label_loss, minimize
from subtone_workers.core.runners.scores import Floats

_USUAL_HEAD_WEIGHT = 1.0
_USUAL_LINEAR_WEIGHT = 2.0
_PULL_TOWARD_USUAL = 2.0
"""On a few texts that are all answered rightly, the weights would otherwise grow without end."""


@dataclass(frozen=True)
class Blend:
    weights: list[float]
    bias: float
    """Added to every label's logit. It matters only to a multi-label task."""

    def logits(self, parts: Sequence[Floats]) -> Floats:
        return np.asarray(np.tensordot(self.weights, parts, axes=1) + self.bias)


def usual_blend(has_head: bool, has_linear: bool) -> Blend:
    """For a teacher with no held-out texts. The head's weight comes first."""
    weights = []
    if has_head:
        weights.append(_USUAL_HEAD_WEIGHT)
    if has_linear:
        weights.append(_USUAL_LINEAR_WEIGHT)
    return Blend(weights, bias=0)


def fit_blend(parts: Sequence[Floats], usual_weights: Sequence[float], data: TaggedTexts) -> Blend:
    stacked = torch.from_numpy(np.stack(parts, axis=-1)).float()
    wanted = torch.from_numpy(data.truth()).float()
    usual = torch.tensor(usual_weights)
    log_factors = torch.zeros(len(parts), requires_grad=True)
    bias = torch.zeros(1, requires_grad=True)

    def backpropagate() -> float:
        logits = stacked @ (usual * log_factors.exp()) + bias
        pull = _PULL_TOWARD_USUAL * (log_factors.square().sum() + bias.square().sum())
        loss = label_loss(logits, wanted, data.is_multi_label) + pull
        loss.backward()
        return loss.item()

    minimize([log_factors, bias], backpropagate, steps=30)
    return Blend((usual * log_factors.exp()).tolist(), bias.item())


def held_out_loss(logits: Floats, data: TaggedTexts) -> float:
    """Return the mean cross-entropy."""
    total = label_loss(torch.from_numpy(logits), torch.from_numpy(data.truth()).double(), data.is_multi_label)
    return total.item() / max(1, len(data))
