"""Fine-tunes a transformer, starting from the head that was fitted while it was frozen (Kumar et al. 2022)."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from subtone_training.data.tagged_texts import Rows, TaggedTexts
from subtone_training.recipes.cascade.loss import label_loss
from subtone_training.recipes.cascade.pretrained import SentenceEncoder
from subtone_training.recipes.networks.loop import optimize, training_batches
from subtone_workers.core.runners.cascade.teacher import Head

_BATCH_SIZE = 32
_EPOCHS = 3
_RATE = 0.04
"""Divided by the model's width, as wider models need lower rates."""
_WIDTH_STEP = 4
_HEAD_RATE = 1e-2
_MOST_TOKENS = 1_500_000
"""Bounds the time, whatever the number of examples."""


class Tuned(NamedTuple):
    encoder: SentenceEncoder
    head: Head


def fine_tune(
    frozen: SentenceEncoder, head: Head, token_ids: Sequence[list[int]], data: TaggedTexts, device: str, seed: int
) -> Tuned:
    torch.manual_seed(seed)
    # The embeddings are most of the parameters, and few of their rows would move, so they are frozen and not copied.
    embeddings = frozen.model.get_input_embeddings().requires_grad_(False)
    encoder = copy.deepcopy(frozen, {id(embeddings): embeddings}).to(device).train()
    weights = torch.tensor(head.weights, device=device, requires_grad=True)
    bias = torch.tensor(head.bias, device=device, requires_grad=True)
    device_type = torch.device(device).type
    # Where the processor has bfloat16, it is three times as fast.
    has_bfloat16 = device_type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def loss(rows: Rows) -> Tensor:
        sequences = [torch.tensor(token_ids[row]) for row in rows.tolist()]
        ids = nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=-1).to(device)
        # The processor's library keeps a compiled kernel for each shape, so fewer shapes take less memory.
        ids = nn.functional.pad(ids, (0, -ids.shape[1] % _WIDTH_STEP), value=-1)
        with torch.autocast(device_type, torch.bfloat16, enabled=has_bfloat16):
            features = encoder(ids.clamp(min=0), ids >= 0)
        wanted = torch.from_numpy(data.truth(rows)).float().to(device)
        return label_loss(features @ weights + bias, wanted, data.is_multi_label) / len(rows)

    lengths = np.array([len(ids) for ids in token_ids])
    epochs = min(_EPOCHS, _MOST_TOKENS / lengths.sum())
    batches = training_batches(lengths, _BATCH_SIZE, math.ceil(epochs), seed)
    batches = batches[: round(len(batches) * epochs / math.ceil(epochs))]
    tuned_parameters = [parameter for parameter in encoder.parameters() if parameter.requires_grad]
    groups = [{"params": tuned_parameters, "lr": _RATE / encoder.width}, {"params": [weights, bias], "weight_decay": 0}]
    optimize("Tuning the transformer", torch.optim.AdamW(groups, _HEAD_RATE, fused=True), batches, loss)
    return Tuned(encoder.cpu().eval(), Head(weights.detach().cpu().numpy(), bias.detach().cpu().numpy()))
