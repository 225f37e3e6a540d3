"""Pauses a partition on which nearly every record is bad, since a wrong mapping would make dead letters of them all.

Nothing of a paused partition is published or committed. It is still read, to see whether good records follow. If they
do, the flood was a burst of junk, and the partition is processed from where it was paused.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.records.record import Partition, Record, Rejects, by_partition

log = logging.getLogger(__name__)
_GOOD_RECORD_WEIGHT = 9
_GOOD_RECORDS_TO_RESUME = 3


class HeldBackError(Exception):
    """Some of the records that were checked must wait. Process those that `FloodGuard.flowing` returns."""

    def __init__(self, checked: int) -> None:
        super().__init__()
        self.checked = checked


@dataclass
class _Tally:
    """One partition's count of bad records."""

    excess: int = 0
    """By how many the bad records outnumber nine times the good ones."""
    counted_until: int = 0
    """The first offset that is not counted yet, so that a record that is processed again counts once."""
    flood_is_over: bool = False


class FloodGuard:
    """Pauses a partition whose excess of bad records reaches the limit. A limit of zero turns it off."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._resuming_excess = max(0, limit - _GOOD_RECORDS_TO_RESUME * _GOOD_RECORD_WEIGHT)
        self._tallies: dict[Partition, _Tally] = defaultdict(_Tally)
        self._paused: dict[Partition, int] = {}

    @property
    def paused(self) -> Mapping[Partition, int]:
        """The first offset that waits, on each paused partition."""
        return self._paused

    def check(self, records: Sequence[Record], rejects: Rejects) -> None:
        """Count one topic's records, and raise `HeldBackError` if any must wait. Call it before publishing anything."""
        if not self._limit:
            return
        if not rejects and self._is_calm():
            return
        errors: dict[int, dict[int, BadRecordError]] = defaultdict(dict)
        for record, error in rejects:
            errors[record.partition][record.offset] = error
        for number, partition_records in by_partition(records).items():
            partition = Partition(partition_records[0].topic, number)
            self._count(partition, partition_records, errors[number])
        if len(self.flowing(records)) < len(records):
            raise HeldBackError(len(records))

    def flowing(self, records: Sequence[Record]) -> list[Record]:
        """Return the records that need not wait."""
        if not self._paused:
            return list(records)
        return [record for record in records if not self._must_wait(record)]

    def split(self, records: list[Record]) -> list[list[Record]]:
        """Return the records of the partitions that are not paused, and then those of the paused ones."""
        if not self._paused:
            return [records]
        unpaused = [record for record in records if (record.topic, record.partition) not in self._paused]
        paused = [record for record in records if (record.topic, record.partition) in self._paused]
        return [unpaused, paused]

    def resume(self) -> dict[Partition, int]:
        """Resume the partitions whose flood is over, and return the offset from which each must be read again."""
        resumed = {}
        for partition, offset in list(self._paused.items()):
            tally = self._tallies[partition]
            if tally.flood_is_over:
                log.info("Good records follow the bad ones on %s[%d]; going on from offset %d", *partition, offset)
                self._tallies[partition] = _Tally(counted_until=tally.counted_until)
                resumed[partition] = self._paused.pop(partition)
        return resumed

    def forget(self, partition: Partition) -> None:
        self._tallies.pop(partition, None)
        self._paused.pop(partition, None)

    def forget_all(self) -> None:
        self._tallies.clear()
        self._paused.clear()

    def _is_calm(self) -> bool:
        return not any(tally.excess or tally.flood_is_over for tally in self._tallies.values())

    def _must_wait(self, record: Record) -> bool:
        paused_at = self._paused.get(Partition(record.topic, record.partition))
        return paused_at is not None and record.offset >= paused_at

    def _count(self, partition: Partition, records: Sequence[Record], errors: Mapping[int, BadRecordError]) -> None:
        tally = self._tallies[partition]
        was_paused = partition in self._paused
        flood_start = records[0].offset
        latest_error = None
        for record in records:
            if record.offset < tally.counted_until or tally.flood_is_over:
                continue
            tally.counted_until = record.offset + 1
            if record.offset in errors:
                latest_error = errors[record.offset]
                if not tally.excess:
                    flood_start = record.offset
                self._count_bad(partition, tally, flood_start)
            # A tombstone is read without the mapping, so it says nothing of it.
            elif record.value is not None:
                self._count_good(partition, tally, was_paused)
        if latest_error and partition in self._paused and not was_paused:
            _log_pause(partition, self._paused[partition], latest_error)

    def _count_bad(self, partition: Partition, tally: _Tally, flood_start: int) -> None:
        tally.excess = min(self._limit, tally.excess + 1)
        if tally.excess == self._limit:
            self._paused.setdefault(partition, flood_start)

    def _count_good(self, partition: Partition, tally: _Tally, was_paused: bool) -> None:
        tally.excess = max(0, tally.excess - _GOOD_RECORD_WEIGHT)
        if partition not in self._paused or tally.excess > self._resuming_excess:
            return
        tally.excess = 0
        if was_paused:
            tally.flood_is_over = True
        else:
            # The flood began and ended within one batch, so nothing has to be read again.
            del self._paused[partition]


def _log_pause(partition: Partition, offset: int, error: BadRecordError) -> None:
    log.error(
        "Paused %s[%d] at offset %d: nearly every record is bad (%s: %s). They stay on the topic until good "
        "ones follow. Fix the cause and restart, or set flood_limit = 0 to make dead letters of them.",
        partition.topic,
        partition.partition,
        offset,
        error.reason,
        error,
    )
