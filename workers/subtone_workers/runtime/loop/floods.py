"""Pauses a partition on which nearly every record is bad, since a wrong mapping would make dead letters of them all.

Nothing of a paused partition is published or committed. It is still read, to see whether good records follow. If they
do, the flood was a burst of junk, and the partition is processed from where it was paused.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.records.record import Partition, Record, Rejects, by_partition

log = logging.getLogger(__name__)
_GOOD_RECORD_WEIGHT = 9
_GOOD_RECORDS_TO_RESUME = 3


class HeldBackError(Exception):
    """Some of these records must wait. Process those that `FloodGuard.flowing` returns."""


@dataclass
class _Tally:
    excess: int = 0
    """By how many the bad records outnumber nine times the good ones."""
    counted_until: int = 0
    paused_at: int | None = None
    is_over: bool = False


class FloodGuard:
    """A limit of zero turns it off."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._tallies: dict[Partition, _Tally] = {}

    @property
    def paused(self) -> dict[Partition, int]:
        """The first offset that waits, on each paused partition."""
        tallies = self._tallies.copy().items()
        return {partition: tally.paused_at for partition, tally in tallies if tally.paused_at is not None}

    def check(self, records: Sequence[Record], rejects: Rejects) -> None:
        """Count one topic's records, and raise if any must wait. Call it before publishing anything."""
        if not self._limit or not (rejects or any(each.excess or each.is_over for each in self._tallies.values())):
            return
        errors = {(record.partition, record.offset): error for record, error in rejects}
        for number, share in by_partition(records).items():
            partition = Partition(share[0].topic, number)
            self._count(partition, share, [errors.get((number, record.offset)) for record in share])
        if len(self.flowing(records)) < len(records):
            raise HeldBackError

    def flowing(self, records: Sequence[Record]) -> list[Record]:
        paused = self.paused
        if not paused:
            return list(records)
        return [each for each in records if each.offset < paused.get(Partition(each.topic, each.partition), 2**63)]

    def resume(self) -> dict[Partition, int]:
        """Return the partitions whose flood is over, with the offset from which each must be read again."""
        resumed = {}
        for partition, offset in self.paused.items():
            tally = self._tallies[partition]
            if tally.is_over:
                log.info("Good records follow the bad ones on %s[%d]; going on from offset %d", *partition, offset)
                self._tallies[partition] = _Tally(counted_until=tally.counted_until)
                resumed[partition] = offset
        return resumed

    def forget(self, partition: Partition | None = None) -> None:
        """Start anew on one partition, or on all."""
        self._tallies = {each: tally for each, tally in self._tallies.items() if partition not in (None, each)}

    def _count(self, partition: Partition, records: Sequence[Record], errors: Sequence[BadRecordError | None]) -> None:
        tally = self._tallies.setdefault(partition, _Tally())
        was_paused = tally.paused_at is not None
        run_start = records[0].offset
        latest_error = None
        for record, error in zip(records, errors, strict=True):
            if record.offset < tally.counted_until or tally.is_over:
                continue
            tally.counted_until = record.offset + 1
            if error:
                latest_error = error
                if not tally.excess:
                    run_start = record.offset
                tally.excess = min(self._limit, tally.excess + 1)
                if tally.excess == self._limit and tally.paused_at is None:
                    tally.paused_at = run_start
            # A tombstone is read without the mapping, so it says nothing of it.
            elif record.value is not None:
                self._count_good(tally, was_paused)
        if tally.paused_at is not None and not was_paused and latest_error:
            log.error(
                "Paused %s[%d] at offset %d: nearly every record is bad (%s: %s). They stay on the topic until good "
                "ones follow. Fix the cause and restart, or set flood_limit = 0 to make dead letters of them.",
                *(*partition, tally.paused_at, latest_error.reason, latest_error),
            )

    def _count_good(self, tally: _Tally, was_paused: bool) -> None:
        tally.excess = max(0, tally.excess - _GOOD_RECORD_WEIGHT)
        resuming_excess = max(0, self._limit - _GOOD_RECORDS_TO_RESUME * _GOOD_RECORD_WEIGHT)
        if tally.paused_at is None or tally.excess > resuming_excess:
            return
        tally.excess = 0
        if was_paused:
            tally.is_over = True
        else:
            tally.paused_at = None
