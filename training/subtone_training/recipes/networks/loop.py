"""The training loop that every network shares, with its batches, loss and learning rate schedules."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from subtone_training.data.dataset import Dataset, Rows
from subtone_workers.runtime.progress import steps

Batch = TypeVar("Batch")
Schedule = Callable[[int, int], float]
"""The share of the peak learning rate at a step, given the number of steps."""

_PEAK_OVER_LOWEST_RATE = 32
_MAX_GRADIENT_NORM = 1.0
_LENGTH_JITTER = (0.8, 1.2)


def slanted_triangle(step: int, total: int) -> float:
    """Rise for a tenth of the steps and then fall, between 1/32 and 1 (Howard and Ruder 2018)."""
    rising_steps = max(1, total // 10)
    falling_steps = 9 * rising_steps
    height = step / rising_steps
    if step >= rising_steps:
        height = max(0.0, 1 - (step - rising_steps) / falling_steps)
    return (1 + (_PEAK_OVER_LOWEST_RATE - 1) * height) / _PEAK_OVER_LOWEST_RATE


def constant(step: int, total: int) -> float:
    return 1.0


def batches_by_length(lengths: NDArray[Any], batch_size: int) -> list[Rows]:
    """Return batches of texts with similar lengths, which need little padding."""
    batch_count = math.ceil(len(lengths) / batch_size)
    return np.array_split(lengths.argsort(), batch_count)


def in_original_order(outputs: Sequence[NDArray[Any]], batches: Sequence[Rows]) -> NDArray[Any]:
    """Join the outputs of `batches_by_length`, with the rows in the order of the texts."""
    original_order = np.concatenate(batches).argsort()
    return np.concatenate(outputs)[original_order]


def training_batches(lengths: NDArray[np.intp], batch_size: int, epochs: int, seed: int) -> list[Rows]:
    """Return the batches of all epochs. They need little padding, differ in each epoch, and come in no order."""
    random = np.random.default_rng(seed)
    batches = []
    for _ in range(epochs):
        jittered_lengths = lengths * random.uniform(*_LENGTH_JITTER, len(lengths))
        epoch_batches = batches_by_length(jittered_lengths, batch_size)
        for position in random.permutation(len(epoch_batches)):
            batches.append(epoch_batches[position])
    return batches


def label_loss(logits: Tensor, data: Dataset, rows: Rows) -> Tensor:
    """Return the mean cross-entropy of the rows, under the dataset's sample weights."""
    targets = torch.from_numpy(data.targets[rows]).to(logits.device)
    losses = nn.functional.cross_entropy(logits, targets, reduction="none")
    weights = torch.from_numpy(data.weights[rows]).to(losses)
    return (losses * weights).mean()


def optimize(
    description: str,
    optimizer: torch.optim.Optimizer,
    batches: Sequence[Batch],
    loss: Callable[[Batch], Tensor],
    schedule: Schedule = slanted_triangle,
) -> None:
    """Take one step for each batch. `description` names the progress bar."""
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: schedule(step, len(batches)))
    parameters = []
    for group in optimizer.param_groups:
        parameters += group["params"]

    for batch in steps(batches, description):
        optimizer.zero_grad()
        torch.autograd.backward(loss(batch))
        nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
        optimizer.step()
        scheduler.step()
