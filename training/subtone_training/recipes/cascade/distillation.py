"""Trains the student to give the teacher's scores."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from subtone_training.data.tagged_texts import Rows
from subtone_training.recipes.cascade.loss import label_loss
from subtone_training.recipes.cascade.student_inputs import StudentInputs
from subtone_training.recipes.cascade.student_network import StudentNetwork
from subtone_training.recipes.networks.loop import slanted_triangle, training_batches
from subtone_workers.core.text.batch import pad
from subtone_workers.runtime.progress import steps

_BATCH_SIZE = 256
_RATE = 5e-3
_TABLE_RATE = 1e-2
_FEWEST_STEPS_IN_AN_EPOCH = 100
_SMALLEST_BATCH = 16


def student_logits(network: StudentNetwork, inputs: StudentInputs, rows: Rows) -> Tensor:
    device = network.words.weight.device
    lengths = inputs.lengths[rows]
    word_ids = torch.from_numpy(pad(inputs.word_ids, inputs.starts[rows], lengths)).to(device)
    pair_ids = torch.from_numpy(pad(inputs.pair_ids, inputs.starts[rows], lengths)).to(device)
    logits: Tensor = network(word_ids, pair_ids, torch.from_numpy(np.maximum(1, lengths)).to(device))
    return logits


def distill(
    network: StudentNetwork,
    inputs: StudentInputs,
    teacher_scores: NDArray[np.float16],
    is_multi_label: bool,
    epochs: int,
    seed: int,
) -> None:
    device = network.words.weight.device
    table_ids = set(map(id, network.tables))
    dense = [parameter for parameter in network.parameters() if id(parameter) not in table_ids]
    optimizers = [
        torch.optim.AdamW(dense, _RATE, weight_decay=0.01, fused=True),
        torch.optim.SparseAdam(network.tables, _TABLE_RATE),
    ]
    batch_size = int(np.clip(len(teacher_scores) // _FEWEST_STEPS_IN_AN_EPOCH, _SMALLEST_BATCH, _BATCH_SIZE))
    batches = training_batches(inputs.lengths, batch_size, epochs, seed)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: slanted_triangle(step, len(batches)))
        for optimizer in optimizers
    ]
    network.train()
    for rows in steps(batches, "Teaching the student"):
        network.zero_grad()
        wanted = torch.from_numpy(teacher_scores[rows]).float().to(device)
        loss = label_loss(student_logits(network, inputs, rows), wanted, is_multi_label) / len(rows)
        torch.autograd.backward(loss)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
    network.eval()
