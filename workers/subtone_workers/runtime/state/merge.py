"""Puts records that came by way of several partitions back in the order in which they first reached Kafka.

That order is a fact of the log, so it does not depend on how many processes carried them, or on their speed.
"""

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
    """Promises that these input partitions, of so many, hold no more records from before these times."""

    partitions: int
    times: dict[int, int]


class Merge(msgspec.Struct):
    waiting: list[Routed] = []
    last: dict[int, tuple[int, tuple[int, int]]] = {}
    """Each input partition's latest arrival and place."""
    marks: Marks = msgspec.field(default_factory=lambda: Marks(1, {}))
    second: int = 0
    """All that arrived before this second has been released."""

    def add(self, routed: Routed) -> None:
        if self.is_new(routed):
            arrival, _ = self.last.get(routed.partition, _NOTHING_YET)
            routed.arrival = max(routed.arrival, arrival)
            self.last[routed.partition] = routed.arrival, routed.place
            self.waiting.append(routed)

    def is_new(self, routed: Routed) -> bool:
        arrival, place = self.last.get(routed.partition, _NOTHING_YET)
        # Offsets alone would take a recreated topic for a repeat.
        return routed.place > place or routed.arrival > arrival

    def mark(self, marks: Marks) -> None:
        known = self.marks.times
        later = {partition: max(time, known.get(partition, 0)) for partition, time in marks.times.items()}
        self.marks = Marks(marks.partitions, known | later)

    def release(self) -> list[Routed]:
        """Return the items before which nothing more can come."""
        second = min(self.marks.times.get(each, 0) for each in range(self.marks.partitions)) // 1000
        if second <= self.second:
            return []
        self.second = second
        ready = [each for each in self.waiting if each.arrival < 1000 * second]
        self.waiting = [each for each in self.waiting if each.arrival >= 1000 * second]
        return sorted(ready, key=lambda each: (each.arrival, each.partition, each.place))
