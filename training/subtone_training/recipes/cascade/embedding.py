"""Runs a transformer in PyTorch, on batches of texts. Serving takes one text at a time, in ONNX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from subtone_training.data.tagged_texts import Rows
from subtone_training.recipes.cascade.pretrained import Pretrained, SentenceEncoder
from subtone_training.recipes.networks.loop import batches_by_length, in_original_order
from subtone_workers.core.runners.cascade.transformer import PieceTokenizer
from subtone_workers.runtime.progress import steps

_PADDING = -1
_WIDTH_STEP = 4
_MOST_TOKENS_IN_A_BATCH = 2048
_TEXTS_TO_EMBED_AT_ONCE = 64


@dataclass(frozen=True)
class TokenizedTexts:
    ids: Sequence[Tensor]

    @classmethod
    def of(cls, texts: Sequence[str], pretrained: Pretrained) -> Self:
        tokenizer = PieceTokenizer(pretrained.tokenizer, pretrained.rules)
        return cls([torch.tensor(tokenizer.ids(text)) for text in texts])

    @property
    def lengths(self) -> NDArray[np.intp]:
        return np.array([len(ids) for ids in self.ids], np.intp)

    def take(self, rows: Rows) -> Self:
        return type(self)([self.ids[row] for row in rows.tolist()])


def within_memory(batches: Sequence[Rows], lengths: NDArray[np.intp]) -> list[Rows]:
    """Split the batches that have long texts."""
    smaller_batches = []
    for rows in batches:
        token_count = len(rows) * lengths[rows].max()
        smaller_batches += np.array_split(rows, math.ceil(token_count / _MOST_TOKENS_IN_A_BATCH))
    return smaller_batches


def features_of_batch(encoder: SentenceEncoder, batch: TokenizedTexts) -> Tensor:
    device = encoder.model.device
    ids = nn.utils.rnn.pad_sequence(list(batch.ids), batch_first=True, padding_value=_PADDING)
    # The processor's library keeps a compiled kernel for each shape, so fewer shapes take less memory.
    ids = nn.functional.pad(ids, (0, -ids.shape[1] % _WIDTH_STEP), value=_PADDING).to(device)
    # Where the processor has bfloat16, it is three times as fast.
    has_bfloat16 = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16):
        features: Tensor = encoder(ids.clamp(min=0), ids != _PADDING)
    return features


@torch.no_grad()
def embed(encoder: SentenceEncoder, texts: TokenizedTexts) -> NDArray[np.float32]:
    lengths = texts.lengths
    batches = within_memory(batches_by_length(lengths, _TEXTS_TO_EMBED_AT_ONCE), lengths)
    features = []
    for rows in steps(batches, f"The transformer reads {len(texts.ids):,} texts"):
        features.append(features_of_batch(encoder, texts.take(rows)).cpu().numpy())
    return in_original_order(features, batches)
