"""The one loss that heads, tuned encoders, blends and students minimize."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn


def label_loss(logits: Tensor, wanted: Tensor, is_multi_label: bool) -> Tensor:
    """Return the cross-entropy, summed over texts. `wanted` holds each label's probability, or 0 and 1."""
    if is_multi_label:
        return nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
    return nn.functional.cross_entropy(logits, wanted, reduction="sum")


def minimize(parameters: Sequence[Tensor], backpropagate: Callable[[], float], steps: int) -> None:
    """Run L-BFGS. `backpropagate` adds the gradients of the whole objective, and returns its value."""
    optimizer = torch.optim.LBFGS(parameters, max_iter=steps, history_size=10, line_search_fn="strong_wolfe")

    def objective() -> float:
        optimizer.zero_grad()
        return backpropagate()

    optimizer.step(objective)
