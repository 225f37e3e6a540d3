"""Events as sequences of word ids, made by the serving code."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading, Window
from subtone_training.data.dataset import Rows
from subtone_training.recipes.networks.classifier import Classifier
from subtone_training.recipes.networks.loop import batches_by_length, in_original_order
from subtone_workers.core.text.batch import blocks, pad, spell, texts_of
from subtone_workers.core.text.vocabulary import Vocabulary

_INFERENCE_BATCH_SIZE = 256


def word_lists(events: Sequence[Event], reading: Reading) -> list[list[bytes]]:
    return [spell([text], reading).split() for text in texts_of(events, reading)]


def common_words(events: Sequence[Event], reading: Reading, size: int, min_count: int = 1) -> Vocabulary:
    """Return a vocabulary of the `size` commonest words."""
    counts: Counter[bytes] = Counter()
    for block in blocks(events):
        texts = texts_of(block.events, reading)
        counts.update(spell(texts, reading).split())
    return Vocabulary(word for word, count in counts.most_common(size) if count >= min_count)


class PaddedBatch(NamedTuple):
    """The inputs of a `Classifier`."""

    ids: Tensor
    lengths: Tensor


class Sequences:
    """The ids of each event's words within the window. `ids` holds them end to end."""

    def __init__(self, events: Sequence[Event], reading: Reading, vocabulary: Vocabulary, window: Window) -> None:
        ids_by_event = []
        lengths_by_block = []
        for block in blocks(events):
            batch = block.tokenized(reading)
            starts, lengths = batch.spans(window)
            block_ids = vocabulary.ids(batch.tokens.hashes)
            for start, length in zip(starts, lengths, strict=True):
                ids_by_event.append(block_ids[start : start + length])
            lengths_by_block.append(lengths)
        self.ids = np.concatenate(ids_by_event)
        self.lengths = np.concatenate(lengths_by_block)
        self._starts = self.lengths.cumsum() - self.lengths

    def tensors(self, rows: Rows, device: str | torch.device) -> PaddedBatch:
        lengths = self.lengths[rows]
        ids = pad(self.ids, self._starts[rows], lengths)
        return PaddedBatch(torch.from_numpy(ids).long().to(device), torch.from_numpy(lengths).to(device))

    @torch.no_grad()
    def logits(self, network: Classifier, rows: Rows) -> NDArray[np.float64]:
        """Return the network's logits for the rows, and leave it in evaluation mode."""
        network.eval()
        device = network.stack.embedding.weight.device
        batches = batches_by_length(self.lengths[rows], _INFERENCE_BATCH_SIZE)
        outputs = []
        for batch in batches:
            logits = network(*self.tensors(rows[batch], device))
            outputs.append(logits.cpu().double().numpy())
        return in_original_order(outputs, batches)
