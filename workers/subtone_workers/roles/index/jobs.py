"""An update on its way, and when it is tried next."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

import msgspec

from subtone_schemas.position import NO_PARTITION, Position
from subtone_workers.core.records.order import is_erased
from subtone_workers.core.records.record import Record
from subtone_workers.roles.index.updates import Update

MAX_WAITING_JOBS = 50_000
MAX_WAITING_BYTES = 2**27
MAX_RETRIES_AT_ONCE = 2000
RECHECK_SECONDS = 5
"""By then, any indexer that read the document before our write has written it, or has thrown its read away."""
_MIN_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 60
_MIN_REPEAT_SECONDS = 1

ErasuresById = Mapping[str, Sequence[Position]]


class Job(msgspec.Struct, gc=False):
    """An update, with the record that it came from in case it must be set aside. Times are seconds since the epoch."""

    update: Update
    record: Record
    since: float
    due: float = 0
    is_missing: bool = False
    """Whether it waits for something that may never come."""

    @property
    def size(self) -> int:
        return len(self.record.value or b"")

    def retry_later(self, now: float) -> None:
        waited = now - self.since
        self.due = now + min(_MAX_BACKOFF_SECONDS, _MIN_BACKOFF_SECONDS + waited / 2)

    def may_have_trailing_labels(self) -> bool:
        """A label of another input topic, or one that is not keyed by its id, may still come after its tombstone."""
        return self.update.is_erasure and self.update.position.partition != NO_PARTITION

    def repeat_erasure_later(self, now: float) -> None:
        waited = now - self.since
        self.due = now + _MIN_REPEAT_SECONDS + waited
        self.is_missing = True

    def recheck_later(self, now: float) -> None:
        """Two indexers that write a document at once both succeed, so look again whether the label has lasted."""
        if not self.update.recheck:
            # A tombstone is keyed by the id. On another partition, another process may have cleared the document.
            sees_tombstones = self.record.key == self.update.id.encode()
            self.update.recheck = "any_document" if sees_tombstones else "labeled_document"
            self.record = msgspec.structs.replace(self.record, key=None, value=None, headers=())
        self.since = now
        self.due = now + RECHECK_SECONDS


def erasures_of(jobs: Iterable[Job]) -> ErasuresById:
    erasures: dict[str, list[Position]] = {}
    for job in jobs:
        if job.update.is_erasure:
            erasures.setdefault(job.update.id, []).append(job.update.position)
    return erasures


def is_covered(update: Update, erasures: ErasuresById) -> bool:
    """Say whether an update sets labels that one of the erasures clears."""
    if update.is_erasure or update.id not in erasures:
        return False
    return is_erased(update.position, erasures[update.id])


def due_jobs(jobs: Iterable[Job], now: float) -> list[Job]:
    due = [job for job in jobs if job.due <= now]
    retries = []
    rechecks = []
    for job in sorted(due, key=attrgetter("due")):
        if job.update.recheck:
            rechecks.append(job)
        else:
            retries.append(job)
    # Rechecks come as fast as labels do, so a limit would let them pile up.
    return retries[:MAX_RETRIES_AT_ONCE] + rechecks


def are_too_many(waiting: Sequence[Job]) -> bool:
    return len(waiting) > MAX_WAITING_JOBS or _total_size(waiting) > MAX_WAITING_BYTES


def surplus(waiting: Sequence[Job]) -> list[Job]:
    """Return the oldest jobs whose documents may never come, as many as must go to make room."""
    extra_jobs = len(waiting) - MAX_WAITING_JOBS
    extra_bytes = _total_size(waiting) - MAX_WAITING_BYTES
    oldest = []
    for job in sorted(waiting, key=attrgetter("since")):
        if extra_jobs <= 0 and extra_bytes <= 0:
            break
        if job.is_missing:
            oldest.append(job)
            extra_jobs -= 1
            extra_bytes -= job.size
    return oldest


def _total_size(jobs: Sequence[Job]) -> int:
    return sum(job.size for job in jobs)
