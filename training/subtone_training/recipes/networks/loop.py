"""The training loop that every network shares."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from subtone_training.data.dataset import Dataset, Rows
from subtone_workers.runtime.progress import steps

B = TypeVar("B")
Schedule = Callable[[int, int], float]
"""The share of the peak learning rate at a step, given the number of steps."""


def slanted_triangle(step: int, total: int) -> float:
    """Rise for a tenth of the steps and then fall, between 1/32 and 1 (Howard and Ruder 2018)."""
    rise = max(1, total // 10)
    height = step / rise if step < rise else max(0.0, 1 - (step - rise) / (9 * rise))
    return (1 + 31 * height) / 32


def constant(step: int, total: int) -> float:
    return 1.0


def similar_lengths(lengths: NDArray[np.intp], size: int, random: np.random.Generator | None = None) -> list[Rows]:
    """Return batches that need little padding. With `random`, they differ each time and come in no order."""
    order = (lengths * random.uniform(0.8, 1.2, len(lengths)) if random else lengths).argsort()
    batches = np.array_split(order, -(-len(order) // size))
    return [batches[index] for index in random.permutation(len(batches))] if random else batches


def epochs_of(lengths: NDArray[np.intp], size: int, epochs: int, seed: int) -> list[Rows]:
    random = np.random.default_rng(seed)
    return [batch for _ in range(epochs) for batch in similar_lengths(lengths, size, random)]


def label_loss(logits: Tensor, data: Dataset, rows: Rows) -> Tensor:
    losses = nn.functional.cross_entropy(
        logits, torch.from_numpy(data.targets[rows]).to(logits.device), reduction="none"
    )
    return (losses * torch.from_numpy(data.weights[rows]).to(losses)).mean()


def optimize(
    description: str,
    optimizer: torch.optim.Optimizer,
    batches: Sequence[B],
    loss: Callable[[B], Tensor],
    schedule: Schedule = slanted_triangle,
) -> None:
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: schedule(step, len(batches)))
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for batch in steps(batches, description):
        optimizer.zero_grad()
        torch.autograd.backward(loss(batch))
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        rates.step()
