"""The LSTM classifier that every recipe configures."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

State = tuple[Tensor, Tensor]
Pooling = Literal["last", "concat"]


class Embedding(nn.Module):
    """A vector per id. With `features`, it is a learned projection of them plus a learned correction."""

    def __init__(self, initial: Tensor, features: Tensor | None = None) -> None:
        super().__init__()
        self.weight = nn.Parameter(initial)
        self.features: Tensor | None
        self.register_buffer("features", features)
        self.projection = None if features is None else nn.Linear(features.shape[1], initial.shape[1])

    def forward(self, ids: Tensor) -> Tensor:
        if self.projection is None or self.features is None:
            return nn.functional.embedding(ids, self.weight)
        distinct, positions = ids.unique(return_inverse=True)
        vectors = self.projection(self.features[distinct]) + nn.functional.embedding(distinct, self.weight)
        return nn.functional.embedding(positions, vectors)


class LstmStack(nn.Module):
    """Embeds ids of shape (texts, words), and returns the top layer's output for each step of `stride` words."""

    def __init__(
        self, embedding: Embedding, widths: Sequence[int], *, bidirectional: bool = False, stride: int = 1
    ) -> None:
        super().__init__()
        self.embedding, self.stride = embedding, stride
        sizes = [stride * embedding.weight.shape[1], *(width * (1 + bidirectional) for width in widths)]
        self.layers = [
            nn.LSTM(size, width, batch_first=True, bidirectional=bidirectional)
            for size, width in zip(sizes, widths, strict=False)
        ]
        self.registered = nn.ModuleList(self.layers)
        self.bidirectional = bidirectional
        self.width = sizes[-1]

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """`lengths` are in steps."""
        outputs: Tensor = self.embedding(nn.functional.pad(ids, (0, -ids.shape[1] % self.stride)))
        outputs = outputs.reshape(len(ids), -1, self.stride * outputs.shape[2])
        for layer in self.layers:
            if self.bidirectional:
                # Only a backward pass would read the padding, and packing is slow.
                packed = pack_padded_sequence(outputs, lengths.cpu(), batch_first=True, enforce_sorted=False)
                outputs, _ = pad_packed_sequence(layer(packed)[0], batch_first=True, total_length=outputs.shape[1])
            else:
                outputs, _ = layer(outputs)
        return outputs


class Classifier(nn.Module):
    """Pools the stack's outputs: its final state, or that joined with their maximum and mean."""

    def __init__(self, stack: LstmStack, head: nn.Sequential, pooling: Pooling = "last") -> None:
        super().__init__()
        self.stack, self.head, self.pooling = stack, head, pooling

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        lengths = -(-lengths // self.stack.stride)
        outputs = self.stack(ids, lengths)
        pooled = outputs[torch.arange(len(ids)), lengths - 1]
        if self.stack.bidirectional:
            half = self.stack.width // 2
            pooled = torch.cat([pooled[:, :half], outputs[:, 0, half:]], dim=1)
        if self.pooling == "concat":
            padding = (torch.arange(outputs.shape[1], device=ids.device) >= lengths[:, None])[..., None]
            # An LSTM's output is never below -1.
            largest = outputs.masked_fill(padding, -1).amax(dim=1)
            pooled = torch.cat([pooled, largest, outputs.masked_fill(padding, 0).sum(dim=1) / lengths[:, None]], dim=1)
        logits: Tensor = self.head(pooled)
        return logits
