"""The student in PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from subtone_training.recipes.cascade.student_inputs import StudentInputs

_FORGET_OWN = 0.15
"""Then a word stands as one that only the teacher knows."""
_FORGET_ALL = 0.05
"""Then a word stands as a new one, of which only the n-grams tell."""
_PAIR_DROPOUT = 0.3
_DROPOUT = 0.1
_LEAST_SHARE = 1e-4


@dataclass(frozen=True)
class StudentShape:
    embedding_size: int = 64
    lstm_width: int = 48
    hidden_size: int = 192
    lstm_words: int = 48


class StudentNetwork(nn.Module):
    """A word's vector adds up its own, its n-grams', its pair's with the word before, and the teacher's view of it."""

    ngrams_by_word: Tensor
    pretrained_vectors: Tensor

    def __init__(self, inputs: StudentInputs, shape: StudentShape, label_count: int) -> None:
        super().__init__()
        self.shape = shape
        size = shape.embedding_size
        vocabulary = inputs.vocabulary
        self.words = _zero_table(len(vocabulary.words), size)
        self.pairs = _zero_table(len(vocabulary.pairs), size)
        self.ngrams = _zero_table(len(vocabulary.ngrams), size)
        self.register_buffer("ngrams_by_word", torch.from_numpy(inputs.ngrams_by_word))
        if inputs.pretrained_vectors is None:
            self.register_buffer("pretrained_vectors", torch.zeros(len(vocabulary.words), 1))
            nn.init.normal_(self.words.weight[1:], std=0.01)
        else:
            self.register_buffer("pretrained_vectors", torch.from_numpy(inputs.pretrained_vectors))
        self.projection = nn.Linear(self.pretrained_vectors.shape[1], size, bias=False)
        self.lstm = nn.LSTM(size, shape.lstm_width, batch_first=True)
        self.output = nn.Linear(shape.hidden_size, label_count)
        self.head = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(2 * size + 2 * shape.lstm_width, shape.hidden_size),
            nn.ReLU(),
            self.output,
        )

    @property
    def tables(self) -> list[nn.Parameter]:
        """The parameters whose gradients are sparse."""
        return [self.words.weight, self.pairs.weight, self.ngrams.weight]  # type: ignore[list-item]

    @torch.no_grad()
    def start_at_mean_scores(self, mean_scores: NDArray[np.float32], is_multi_label: bool) -> None:
        """Otherwise the first steps would spend the hidden units on learning that most labels are rare."""
        shares = torch.from_numpy(mean_scores).clamp(_LEAST_SHARE, 1 - _LEAST_SHARE)
        self.output.bias.copy_(shares.logit() if is_multi_label else shares.log())

    def forward(self, word_ids: Tensor, pair_ids: Tensor, lengths: Tensor) -> Tensor:
        vectors = self.word_vectors(word_ids) + self._pair_vectors(pair_ids)
        total = vectors.sum(dim=1) / lengths[:, None].sqrt()
        largest = vectors.amax(dim=1).relu()

        outputs, _ = self.lstm(vectors[:, : self.shape.lstm_words])
        steps = lengths.clamp(max=self.shape.lstm_words)
        is_step = torch.arange(outputs.shape[1], device=outputs.device) < steps[:, None]
        final_output = outputs[torch.arange(len(steps)), steps - 1]
        largest_output = (outputs * is_step[..., None]).amax(dim=1).relu()

        logits: Tensor = self.head(torch.cat([total, largest, final_output, largest_output], dim=1))
        return logits

    def word_vectors(self, word_ids: Tensor) -> Tensor:
        # Each distinct word is put together once.
        distinct, places = word_ids.unique(return_inverse=True)
        own = self.words(distinct)
        pretrained = self.projection(self.pretrained_vectors[distinct])
        if self.training:
            chance = torch.rand(len(distinct), 1, device=distinct.device)
            own = own * (chance > _FORGET_OWN)
            pretrained = pretrained * (chance > _FORGET_ALL)
        return nn.functional.embedding(places, own + pretrained + self._ngram_vectors(distinct))

    def _ngram_vectors(self, word_ids: Tensor) -> Tensor:
        ngram_ids = self.ngrams_by_word[word_ids]
        is_known = ngram_ids > 0
        counts = is_known.sum(dim=1)
        distinct, places = ngram_ids[is_known].unique(return_inverse=True)
        sums = nn.functional.embedding_bag(places, self.ngrams(distinct), counts.cumsum(0) - counts, mode="sum")
        return sums / counts.clamp(min=1)[:, None].sqrt()

    def _pair_vectors(self, pair_ids: Tensor) -> Tensor:
        if self.training:
            pair_ids = pair_ids * (torch.rand(pair_ids.shape, device=pair_ids.device) > _PAIR_DROPOUT)
        distinct, places = pair_ids.unique(return_inverse=True)
        return nn.functional.embedding(places, self.pairs(distinct))


def _zero_table(rows: int, size: int) -> nn.Embedding:
    """A row that training never meets stays without effect."""
    return nn.Embedding(rows, size, padding_idx=0, sparse=True, _weight=torch.zeros(rows, size))
