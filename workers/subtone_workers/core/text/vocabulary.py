"""Maps word hashes to a model's ids."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.text.tokens import BODY_MARK, TITLE_MARK, hash_words

MAX_WORDS = 2**16 - 1
_SLOT_BITS = 20
_MARKS = (TITLE_MARK, BODY_MARK)


def _slots(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (hashes >> (64 - _SLOT_BITS)).view(np.int64)


class Vocabulary:
    """Words in order of importance, with ids from 1. Of two that share a table slot, only the first is kept.

    Id 0 is padding, and every word outside the vocabulary.
    """

    def __init__(self, words: Iterable[bytes]) -> None:
        candidates = [*_MARKS, *words]
        hashes = hash_words(b" ".join(candidates)).hashes
        _, first_in_each_slot = np.unique(_slots(hashes), return_index=True)
        kept = np.sort(first_in_each_slot)[:MAX_WORDS]
        self.words = [candidates[index] for index in kept.tolist()]
        self._hashes = np.concatenate([np.zeros(1, np.uint64), hashes[kept]])
        self._table = np.zeros(2**_SLOT_BITS, np.uint16)
        self._table[_slots(hashes[kept])] = np.arange(1, len(kept) + 1)

    @classmethod
    def from_file(cls, content: bytes) -> Self:
        return cls(content.split())

    def to_file(self) -> bytes:
        return b"".join(word + b"\n" for word in self.words[len(_MARKS) :])

    def __len__(self) -> int:
        """The number of ids, with the unknown one."""
        return len(self.words) + 1

    def ids(self, hashes: NDArray[np.uint64]) -> NDArray[np.int32]:
        found = self._table.take(_slots(hashes)).astype(np.int32)
        found *= self._hashes.take(found) == hashes
        return found
