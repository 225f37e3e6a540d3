"""The AWD-LSTM of Merity et al. 2017: an LSTM stack with dropout on words, activations and recurrent weights."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call

from subtone_training.recipes.networks.classifier import Embedding, LstmStack, State

_WORD, _INPUT, _BETWEEN, _OUTPUT, _RECURRENT = 0.05, 0.4, 0.3, 0.4, 0.5


class AwdStack(LstmStack):
    """The top layer is as wide as the embedding, so that a language model can use the embedding as its decoder."""

    def __init__(self, words: int, embedding_size: int, width: int, layers: int) -> None:
        embedding = Embedding(torch.empty(words, embedding_size).uniform_(-0.1, 0.1))
        super().__init__(embedding, [width] * (layers - 1) + [embedding_size])
        self.word_bias = nn.Parameter(torch.zeros(words))
        # The published rates suit the published size. A smaller network underfits with them.
        self._strength = min(1.0, width / 1150)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return self._read(ids, None)[0]

    def next_word_logits(self, ids: Tensor, states: Sequence[State] | None) -> tuple[Tensor, list[State]]:
        """Also return the states to start the next stretch of the same texts from."""
        outputs, states = self._read(ids, states)
        logits = nn.functional.linear(self._drop_features(outputs, _OUTPUT), self.embedding.weight, self.word_bias)
        return logits, [(hidden.detach(), cell.detach()) for hidden, cell in states]

    def _read(self, ids: Tensor, states: Sequence[State] | None) -> tuple[Tensor, list[State]]:
        kept_words = self._drop(torch.ones_like(self.word_bias), _WORD)
        outputs, reached = self.embedding(ids) * kept_words[ids, None], []
        for depth, layer in enumerate(self.layers):
            inputs = self._drop_features(outputs, _BETWEEN if depth else _INPUT)
            thinned = {"weight_hh_l0": self._drop(layer.get_parameter("weight_hh_l0"), _RECURRENT)}
            outputs, state = functional_call(layer, thinned, (inputs, states[depth] if states else None))
            reached.append(state)
        return outputs, reached

    def _drop(self, values: Tensor, rate: float) -> Tensor:
        return nn.functional.dropout(values, rate * self._strength, self.training)

    def _drop_features(self, values: Tensor, rate: float) -> Tensor:
        """Drop the same features at every word of a text."""
        return values * self._drop(torch.ones_like(values[:, :1]), rate)
