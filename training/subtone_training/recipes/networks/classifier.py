"""The LSTM classifier that every recipe configures."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

State = tuple[Tensor, Tensor]
"""An LSTM's hidden state and cell state, as PyTorch passes them."""
Pooling = Literal["last", "concat"]

LOWEST_LSTM_OUTPUT = -1


class Embedding(nn.Module):
    """A vector per id. With `features`, it is a learned projection of them plus a learned correction."""

    def __init__(self, initial: Tensor, features: Tensor | None = None) -> None:
        super().__init__()
        self.weight = nn.Parameter(initial)
        self.features: Tensor | None
        self.register_buffer("features", features)
        self.projection: nn.Linear | None = None
        if features is not None:
            self.projection = nn.Linear(features.shape[1], initial.shape[1])

    def forward(self, ids: Tensor) -> Tensor:
        if self.projection is None or self.features is None:
            return nn.functional.embedding(ids, self.weight)
        distinct_ids, positions = ids.unique(return_inverse=True)
        projected = self.projection(self.features[distinct_ids])
        corrections = nn.functional.embedding(distinct_ids, self.weight)
        return nn.functional.embedding(positions, projected + corrections)


class LstmStack(nn.Module):
    """Embeds ids of shape (texts, words), and returns the top layer's output for each step of `stride` words."""

    def __init__(
        self, embedding: Embedding, widths: Sequence[int], *, bidirectional: bool = False, stride: int = 1
    ) -> None:
        super().__init__()
        self.embedding = embedding
        self.stride = stride
        self.bidirectional = bidirectional

        directions = 2 if bidirectional else 1
        input_size = stride * embedding.weight.shape[1]
        self.layers: list[nn.LSTM] = []
        for width in widths:
            self.layers.append(nn.LSTM(input_size, width, batch_first=True, bidirectional=bidirectional))
            input_size = directions * width
        # PyTorch finds parameters only in a ModuleList, which forgets the type of its items.
        self.registered = nn.ModuleList(self.layers)
        self.width = input_size

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """`lengths` are in steps."""
        missing_words = -ids.shape[1] % self.stride
        vectors: Tensor = self.embedding(nn.functional.pad(ids, (0, missing_words)))
        outputs = vectors.reshape(len(ids), -1, self.stride * vectors.shape[2])
        for layer in self.layers:
            # Only a backward pass would read the padding, and packing is slow.
            if self.bidirectional:
                outputs = _run_packed(layer, outputs, lengths)
            else:
                outputs, _ = layer(outputs)
        return outputs


def _run_packed(layer: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    packed_inputs = pack_padded_sequence(inputs, lengths.cpu(), batch_first=True, enforce_sorted=False)
    packed_outputs, _ = layer(packed_inputs)
    outputs, _ = pad_packed_sequence(packed_outputs, batch_first=True, total_length=inputs.shape[1])
    return outputs


class Classifier(nn.Module):
    """Gives logits from the stack's outputs: from its final state, or from that joined with their maximum and mean."""

    def __init__(self, stack: LstmStack, head: nn.Sequential, pooling: Pooling = "last") -> None:
        super().__init__()
        self.stack = stack
        self.head = head
        self.pooling = pooling

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        stride = self.stack.stride
        step_counts = (lengths + stride - 1) // stride
        outputs = self.stack(ids, step_counts)
        pooled = self._final_state(outputs, step_counts)
        if self.pooling == "concat":
            pooled = torch.cat([pooled, *_max_and_mean(outputs, step_counts)], dim=1)
        logits: Tensor = self.head(pooled)
        return logits

    def _final_state(self, outputs: Tensor, step_counts: Tensor) -> Tensor:
        last_outputs = outputs[torch.arange(len(outputs)), step_counts - 1]
        if not self.stack.bidirectional:
            return last_outputs
        # The backward direction ends at the first step.
        half = self.stack.width // 2
        return torch.cat([last_outputs[:, :half], outputs[:, 0, half:]], dim=1)


def _max_and_mean(outputs: Tensor, step_counts: Tensor) -> list[Tensor]:
    positions = torch.arange(outputs.shape[1], device=outputs.device)
    is_padding = (positions >= step_counts[:, None])[..., None]
    maximum = outputs.masked_fill(is_padding, LOWEST_LSTM_OUTPUT).amax(dim=1)
    mean = outputs.masked_fill(is_padding, 0).sum(dim=1) / step_counts[:, None]
    return [maximum, mean]
