"""Gives ids to a fixed set of hashes, and finds them for a whole array at once."""

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
UNKNOWN = 0
"""The id of padding, and of every hash outside the set."""
_SPARE_BITS = 4
"""With 16 slots for each hash, about 3 in 100 meet another."""


class HashIndex:
    """Ids count from 1, in the order given. Of hashes that share a slot, only the first is kept."""

    def __init__(self, candidates: Hashes, slot_bits: int | None = None, limit: int | None = None) -> None:
        self.slot_bits = slot_bits or len(candidates).bit_length() + _SPARE_BITS
        _, first_in_each_slot = np.unique(self._slots(candidates), return_index=True)
        self.kept_rows = np.sort(first_in_each_slot)[:limit]
        """Which of the candidates have an id."""
        self.hashes = candidates[self.kept_rows]
        self._hash_by_id = np.concatenate([np.zeros(1, np.uint64), self.hashes])
        self._id_by_slot = np.zeros(2**self.slot_bits, np.min_scalar_type(len(self.hashes)))
        self._id_by_slot[self._slots(self.hashes)] = np.arange(1, len(self.hashes) + 1)

    def __len__(self) -> int:
        """The number of ids, with the unknown one."""
        return len(self._hash_by_id)

    def ids(self, hashes: Hashes) -> NDArray[np.int32]:
        found = self._id_by_slot.take(self._slots(hashes)).astype(np.int32)
        found *= self._hash_by_id.take(found) == hashes
        return found

    def to_array(self) -> Hashes:
        return np.concatenate([np.array([self.slot_bits], np.uint64), self.hashes])

    @classmethod
    def from_array(cls, stored: Hashes) -> "HashIndex":
        return cls(stored[1:], slot_bits=int(stored[0]))

    def _slots(self, hashes: Hashes) -> NDArray[np.int64]:
        return (hashes >> (64 - self.slot_bits)).view(np.int64)
