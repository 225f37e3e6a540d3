"""Which of the ledger's erasures an indexer has cleared, in a form that does not grow with the ledger."""

from collections.abc import Collection, Iterable

import msgspec

_MICROSECONDS = 10**6
_CLOCK_SKEW_SECONDS = 3600
"""How far the clock of an erasure's writer may be behind ours."""


class Cleared(msgspec.Struct, frozen=True):
    """An erasure is known by its `noted_at`. All before a time are cleared, and the later ones are listed."""

    before: int = 0
    later: frozenset[int] = frozenset()

    @classmethod
    def of(cls, known: Iterable[int], pending: Collection[int], listed_at: float) -> "Cleared":
        """`known` are the erasures that the ledger had at `listed_at`, in seconds, and `pending` are yet to clear."""
        all_known_before = int((listed_at - _CLOCK_SKEW_SECONDS) * _MICROSECONDS)
        before = min([all_known_before, *pending])
        later = [noted_at for noted_at in known if noted_at >= before and noted_at not in pending]
        return cls(before, frozenset(later))

    def covers(self, noted_at: int) -> bool:
        return noted_at < self.before or noted_at in self.later
