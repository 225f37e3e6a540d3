"""Events as id sequences, through the serving code."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading, Window
from subtone_training.recipes.networks.classifier import Classifier
from subtone_training.recipes.networks.loop import similar_lengths
from subtone_workers.core.text.batch import Rows, blocks, pad, spell, texts_of
from subtone_workers.core.text.vocabulary import Vocabulary


def word_lists(events: Sequence[Event], reading: Reading) -> list[list[bytes]]:
    return [spell([text], reading).split() for text in texts_of(events, reading)]


def common_words(events: Sequence[Event], reading: Reading, size: int, min_count: int = 1) -> Vocabulary:
    counts: Counter[bytes] = Counter()
    for block in blocks(events):
        counts.update(spell(texts_of(block.events, reading), reading).split())
    return Vocabulary(word for word, count in counts.most_common(size) if count >= min_count)


class Sequences:
    """Each event's ids within the window."""

    def __init__(self, events: Sequence[Event], reading: Reading, vocabulary: Vocabulary, window: Window) -> None:
        ids, lengths = [], []
        for block in blocks(events):
            batch = block.tokenized(reading)
            starts, kept = batch.spans(window)
            all_ids = vocabulary.ids(batch.tokens.hashes)
            ids += [all_ids[start : start + length] for start, length in zip(starts, kept, strict=True)]
            lengths.append(kept)
        self.ids = np.concatenate(ids)
        self.lengths = np.concatenate(lengths)
        self._starts = self.lengths.cumsum() - self.lengths

    def tensors(self, rows: Rows, device: str | torch.device) -> tuple[Tensor, Tensor]:
        ids = pad(self.ids, self._starts[rows], self.lengths[rows])
        return torch.from_numpy(ids).long().to(device), torch.from_numpy(self.lengths[rows]).to(device)

    @torch.no_grad()
    def logits(self, network: Classifier, rows: Rows) -> NDArray[np.float64]:
        network.eval()
        device = network.stack.embedding.weight.device
        batches = similar_lengths(self.lengths[rows], 256)
        logits = torch.cat([network(*self.tensors(rows[batch], device)) for batch in batches])
        return logits.cpu().double().numpy()[np.concatenate(batches).argsort()]
