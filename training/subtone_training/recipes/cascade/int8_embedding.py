"""Rounds a transformer's word table before it is exported.

That table is most of a multilingual model, and the exporter and the quantizer each hold several copies of it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_LARGEST_ENTRY = 127
_ROWS_AT_ONCE = 8192


class _Int8Embedding(nn.Module):
    table: Tensor

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        parts = torch.split(weights.detach(), _ROWS_AT_ONCE)
        self._unit = max(part.abs().max().item() for part in parts) / _LARGEST_ENTRY
        self.register_buffer("table", torch.cat([(part / self._unit).round().to(torch.int8) for part in parts]))

    def forward(self, ids: Tensor) -> Tensor:
        return self.table[ids].float() * self._unit


@contextmanager
def int8_word_table(module: nn.Module) -> Iterator[None]:
    """Replace the module's largest table for a while."""
    # A subclass may do more than look rows up.
    tables = {name: part for name, part in module.named_modules() if type(part) is nn.Embedding}
    if not tables:
        yield
        return
    name = max(tables, key=lambda name: tables[name].num_embeddings)
    module.set_submodule(name, _Int8Embedding(tables[name].weight))
    try:
        yield
    finally:
        module.set_submodule(name, tables[name])
