"""The AWD-LSTM of Merity et al. 2017: an LSTM stack with dropout on words, activations and recurrent weights."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call

from subtone_training.recipes.networks.classifier import Embedding, LstmStack, State

_WORD_DROPOUT = 0.05
_INPUT_DROPOUT = 0.4
_HIDDEN_DROPOUT = 0.3
_OUTPUT_DROPOUT = 0.4
_RECURRENT_WEIGHT_DROPOUT = 0.5
_PUBLISHED_WIDTH = 1150


class StackOutput(NamedTuple):
    values: Tensor
    states: list[State]
    """Each layer's state after the last word."""


class AwdStack(LstmStack):
    """The top layer is as wide as the embedding, so that a language model can use the embedding as its decoder."""

    def __init__(self, vocabulary_size: int, embedding_size: int, width: int, layers: int) -> None:
        initial_vectors = torch.empty(vocabulary_size, embedding_size).uniform_(-0.1, 0.1)
        widths = [width] * (layers - 1) + [embedding_size]
        super().__init__(Embedding(initial_vectors), widths)
        self.word_bias = nn.Parameter(torch.zeros(vocabulary_size))
        # The published rates suit the published size. A smaller network underfits with them.
        self._dropout_scale = min(1.0, width / _PUBLISHED_WIDTH)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return self._run_layers(ids, states=None).values

    def next_word_logits(self, ids: Tensor, states: Sequence[State] | None) -> StackOutput:
        """Return the language model's logits, and the states from which to go on with the same texts."""
        top = self._run_layers(ids, states)
        features = self._variational_dropout(top.values, _OUTPUT_DROPOUT)
        logits = nn.functional.linear(features, self.embedding.weight, self.word_bias)
        detached_states = [(hidden.detach(), cell.detach()) for hidden, cell in top.states]
        return StackOutput(logits, detached_states)

    def _run_layers(self, ids: Tensor, states: Sequence[State] | None) -> StackOutput:
        word_mask = self._dropout(torch.ones_like(self.word_bias), _WORD_DROPOUT)
        values = self.embedding(ids) * word_mask[ids, None]
        final_states = []
        for depth, layer in enumerate(self.layers):
            rate = _INPUT_DROPOUT if depth == 0 else _HIDDEN_DROPOUT
            inputs = self._variational_dropout(values, rate)
            recurrent_weights = self._dropout(layer.get_parameter("weight_hh_l0"), _RECURRENT_WEIGHT_DROPOUT)
            initial_state = states[depth] if states else None
            values, final_state = functional_call(layer, {"weight_hh_l0": recurrent_weights}, (inputs, initial_state))
            final_states.append(final_state)
        return StackOutput(values, final_states)

    def _dropout(self, values: Tensor, rate: float) -> Tensor:
        return nn.functional.dropout(values, rate * self._dropout_scale, self.training)

    def _variational_dropout(self, values: Tensor, rate: float) -> Tensor:
        """Drop the same features at every word of a text."""
        mask = self._dropout(torch.ones_like(values[:, :1]), rate)
        return values * mask
