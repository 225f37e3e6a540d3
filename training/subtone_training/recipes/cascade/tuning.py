"""Fine-tunes a transformer, so that each text moves toward its labels' prototypes and away from the others.

A prototype starts as the mean of its label's texts, so the first steps do not spoil what the transformer knows (Kumar
et al. 2022). With a fitted head in its place a few examples would have no loss left to learn from.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from subtone_training.data.tagged_texts import Rows, TaggedTexts
from subtone_training.recipes.cascade.embedding import TokenizedTexts, features_of_batch, within_memory
from subtone_training.recipes.cascade.head import prior_logits
from subtone_training.recipes.cascade.loss import label_loss
from subtone_training.recipes.cascade.pretrained import SentenceEncoder
from subtone_training.recipes.networks.loop import optimize, training_batches
from subtone_workers.core.runners.cascade.teacher import Head

_EPOCHS = 3
_MOST_WORK = 7_200_000
"""Tokens times layers, over all epochs and folds. It bounds the time, whatever the number of examples."""
_MOST_WORK_ON_FEW_TEXTS = 480_000
"""A first try with a small file must be quick."""
_FEW_TEXTS = 300
_LARGEST_BATCH = 32
_SMALLEST_BATCH = 8
_FEWEST_STEPS_IN_AN_EPOCH = 5
_RATE = 0.04
"""Divided by the model's width, as wider models need lower rates."""
_PROTOTYPE_RATE = 1e-3
_COSINE_SCALE = 10
_SHARE_OF_CENTER_REMOVED = 0.5


class EncoderWithHead(NamedTuple):
    encoder: SentenceEncoder
    head: Head


def affordable_epochs(encoder: SentenceEncoder, texts: TokenizedTexts, fold_count: int) -> float:
    # Each fold's model reads four fifths of the texts, which about makes up for the final model.
    work_in_an_epoch = fold_count * int(texts.lengths.sum()) * encoder.depth
    most_work = _MOST_WORK_ON_FEW_TEXTS if len(texts.ids) < _FEW_TEXTS else _MOST_WORK
    return min(_EPOCHS, most_work / work_in_an_epoch)


class _Prototypes(nn.Module):
    """Gives a logit for each label, from the cosine with its prototype."""

    def __init__(self, features: NDArray[np.float32], data: TaggedTexts) -> None:
        super().__init__()
        center = features.mean(axis=0)
        sums = data.has_label.T.astype(np.float32) @ (features - _SHARE_OF_CENTER_REMOVED * center)
        # A label with no text in this fold has no direction of its own.
        sums[data.label_counts == 0] = -center
        self.directions = nn.Parameter(nn.functional.normalize(torch.from_numpy(sums)))
        self.bias = nn.Parameter(torch.zeros(len(data.labels)))
        if data.is_multi_label:
            self.bias.data = torch.from_numpy(prior_logits(data)) - self(torch.from_numpy(center)).detach()

    @property
    def weights(self) -> Tensor:
        return _COSINE_SCALE * nn.functional.normalize(self.directions).T

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.weights + self.bias

    def as_head(self) -> Head:
        """A regression on the tuned features would be too sure of itself, since they have memorized the examples."""
        return Head(self.weights.numpy(force=True), self.bias.numpy(force=True))


def fine_tune(
    frozen: SentenceEncoder,
    frozen_features: NDArray[np.float32],
    texts: TokenizedTexts,
    data: TaggedTexts,
    epochs: float,
    seed: int,
) -> EncoderWithHead:
    """Return a tuned copy. Dropout stays off: over so few epochs it gains nothing, and takes a quarter of the time."""
    # The embeddings are most of the parameters, and few of their rows would move, so they are frozen and not copied.
    embeddings = frozen.model.get_input_embeddings().requires_grad_(False)
    encoder = copy.deepcopy(frozen, {id(embeddings): embeddings}).eval()
    device = encoder.model.device
    prototypes = _Prototypes(frozen_features, data).to(device)

    def loss(rows: Rows) -> Tensor:
        logits = prototypes(features_of_batch(encoder, texts.take(rows)))
        wanted = torch.from_numpy(data.truth(rows)).float().to(device)
        return label_loss(logits, wanted, data.is_multi_label) / len(rows)

    tuned_parameters = [parameter for parameter in encoder.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(tuned_parameters, _RATE / encoder.width, fused=True)
    optimizer.add_param_group({"params": prototypes.parameters(), "lr": _PROTOTYPE_RATE})
    optimize("Tuning the transformer", optimizer, _batches(texts, epochs, seed), loss)
    optimizer.zero_grad()
    return EncoderWithHead(encoder, prototypes.as_head())


def _batches(texts: TokenizedTexts, epochs: float, seed: int) -> list[Rows]:
    batch_size = int(np.clip(len(texts.ids) // _FEWEST_STEPS_IN_AN_EPOCH, _SMALLEST_BATCH, _LARGEST_BATCH))
    whole_epochs = math.ceil(epochs)
    lengths = texts.lengths
    batches = training_batches(lengths, batch_size, whole_epochs, seed)
    return within_memory(batches[: math.ceil(len(batches) * epochs / whole_epochs)], lengths)
