"""A Kafka record, as roles see it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec


class Record(msgspec.Struct, gc=False):
    """It is quicker to build than aiokafka's own. The timestamp is in milliseconds."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, Any]] = ()
    """Each value is bytes or None."""


def by_partition(records: Sequence[Record]) -> dict[int, list[Record]]:
    shares = defaultdict(list)
    for record in records:
        shares[record.partition].append(record)
    return shares
