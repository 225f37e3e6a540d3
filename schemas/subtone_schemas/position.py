"""Where a record stood in Kafka, from which its order follows."""

from typing import NamedTuple

NO_PARTITION = -1
UNKNOWN_TOPIC = ""
"""The topic id of an input that format 1 stored, or that came from a broker too old to have ids."""
AFTER_ANY_LABEL = "~"


class Position(NamedTuple):
    """Where a version's input stood in Kafka. The timestamp is in milliseconds."""

    timestamp: int
    partition: int
    offset: int
    labeled_at: str = ""
    topic_id: str = UNKNOWN_TOPIC

    def as_erasure(self) -> "Position":
        """An erasure also covers the labels of its own position."""
        return self._replace(labeled_at=AFTER_ANY_LABEL)


NOWHERE = Position(0, NO_PARTITION, 0)
"""The position of a record from a file."""
