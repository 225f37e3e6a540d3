"""Takes a bounded sample of a stream of records."""

import heapq
import itertools
import zlib
from collections.abc import Iterable
from typing import Generic, TypeVar

from subtone_schemas.events import Event

T = TypeVar("T")


def rank_of(item_id: str) -> int:
    """Return the 32-bit hash by which an item gets into a sample."""
    return zlib.crc32(item_id.encode())


class Sample(Generic[T]):
    """Keeps the `limit` items whose ids hash lowest: a uniform sample that does not depend on the order of reading."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._heap: list[tuple[int, int, T]] = []
        self._tie_breakers = itertools.count()

    def offer(self, item_id: str, item: T) -> None:
        # The heap pops its smallest entry, which must be the highest hash.
        priority = -rank_of(item_id)
        entry = (priority, next(self._tie_breakers), item)
        if len(self._heap) < self._limit:
            heapq.heappush(self._heap, entry)
        else:
            heapq.heappushpop(self._heap, entry)

    def items(self) -> list[T]:
        return [item for _, _, item in sorted(self._heap)]


def sample(events: Iterable[Event], limit: int) -> list[Event]:
    chosen = Sample[Event](limit)
    for event in events:
        chosen.offer(event.id, event)
    return chosen.items()
