"""The records that were fetched and are not processed yet, since a slow role takes only a few in each turn."""

from collections.abc import Mapping

from subtone_workers.core.records.record import Partition, Record

_ENOUGH_WORK_SECONDS = 1
"""Longer than a broker may hold a fetch, so that more records come before those in hand run out."""


class Backlog:
    """Keeps each topic's records in order per partition."""

    def __init__(self, max_records: int) -> None:
        self._max_records = max_records
        self._records: dict[str, list[Record]] = {}
        self.full_topics: set[str] = set()
        """Those with so much work in hand that nothing more of them should be fetched for now."""

    def __bool__(self) -> bool:
        return bool(self._records)

    def take(self, fetched: Mapping[Partition, list[Record]]) -> dict[str, list[Record]]:
        """Empty the backlog, and return it by topic with the fetched records added. Topics that keep up come first."""
        records_by_topic: dict[str, list[Record]] = {partition.topic: [] for partition in fetched}
        for topic, records in self._records.items():
            records_by_topic.pop(topic, None)
            records_by_topic[topic] = records
        for partition, records in fetched.items():
            records_by_topic[partition.topic] += records
        self.clear()
        return records_by_topic

    def put_back(self, topic: str, records: list[Record], seconds_each: float) -> None:
        self._records[topic] = records
        if len(records) >= self._max_records or len(records) * seconds_each >= _ENOUGH_WORK_SECONDS:
            self.full_topics.add(topic)

    def first_offsets(self) -> dict[Partition, int]:
        """Return the first offset that waits, on each partition that has one."""
        offsets = {}
        for topic, records in self._records.items():
            offset_by_number = {record.partition: record.offset for record in reversed(records)}
            for number, offset in offset_by_number.items():
                offsets[Partition(topic, number)] = offset
        return offsets

    def drop(self, partition: Partition, from_offset: int = 0) -> None:
        records = self._records.pop(partition.topic, [])
        number = partition.partition
        kept = [record for record in records if record.partition != number or record.offset < from_offset]
        if kept:
            self._records[partition.topic] = kept
        else:
            self.full_topics.discard(partition.topic)

    def clear(self) -> None:
        self._records = {}
        self.full_topics = set()
