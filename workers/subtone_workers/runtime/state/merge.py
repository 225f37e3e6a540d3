"""Puts records that came by way of several partitions back in the order in which they first reached Kafka.

That order is a fact of the log, so it does not depend on how many processes carried them, or on their speed.
"""

from operator import attrgetter

import msgspec

_NOTHING_YET = (0, (-1, 0))


class Routed(msgspec.Struct, gc=False):
    """An item on a repartition topic, with its input's partition and timestamp in milliseconds."""

    partition: int
    place: tuple[int, int]
    """The input's offset, and 0."""
    arrival: int
    key: str
    item: bytes


class Marks(msgspec.Struct):
    """Watermarks: these input partitions, of so many, hold no more records from before these times."""

    partitions: int
    times: dict[int, int]


class Merge(msgspec.Struct):
    """Holds items back until every input partition's mark has passed them, and drops repeats."""

    waiting: list[Routed] = []
    last: dict[int, tuple[int, tuple[int, int]]] = {}
    """Each input partition's latest arrival and place, in a bare tuple because one is made for each item."""
    marks: Marks = msgspec.field(default_factory=lambda: Marks(1, {}))
    second: int = 0
    """All that arrived before this second has been released."""

    def add(self, routed: Routed) -> None:
        if not self.is_new(routed):
            return
        last_arrival, _ = self.last.get(routed.partition, _NOTHING_YET)
        routed.arrival = max(routed.arrival, last_arrival)
        self.last[routed.partition] = (routed.arrival, routed.place)
        self.waiting.append(routed)

    def is_new(self, routed: Routed) -> bool:
        last_arrival, last_place = self.last.get(routed.partition, _NOTHING_YET)
        # Offsets alone would take a recreated topic for a repeat.
        return routed.place > last_place or routed.arrival > last_arrival

    def mark(self, marks: Marks) -> None:
        times = dict(self.marks.times)
        for partition, time in marks.times.items():
            times[partition] = max(time, times.get(partition, 0))
        self.marks = Marks(marks.partitions, times)

    def release(self) -> list[Routed]:
        """Return the items before which nothing more can come."""
        earliest_mark = min(self.marks.times.get(partition, 0) for partition in range(self.marks.partitions))
        second = earliest_mark // 1000
        if second <= self.second:
            return []
        self.second = second
        cutoff = 1000 * second
        released = [routed for routed in self.waiting if routed.arrival < cutoff]
        self.waiting = [routed for routed in self.waiting if routed.arrival >= cutoff]
        return sorted(released, key=attrgetter("arrival", "partition", "place"))
