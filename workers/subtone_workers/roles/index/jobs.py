"""An update on its way, and when it is tried next."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from subtone_schemas.position import NO_PARTITION, Position
from subtone_workers.core.records.order import is_erased
from subtone_workers.core.records.record import Record
from subtone_workers.roles.index.updates import Update

MOST_WAITING = 50_000
MOST_WAITING_BYTES = 2**27
RECHECK_SECONDS = 5
"""By then, any indexer that read the document before our write has written it, or has thrown its read away."""
_LONGEST_PAUSE = 60


class Job(msgspec.Struct, gc=False):
    """An update, with the record that it came from in case it must be set aside."""

    update: Update
    record: Record
    since: float
    due: float = 0
    is_missing: bool = False
    """Whether it waits for something that may never come."""

    @property
    def size(self) -> int:
        return len(self.record.value or b"")

    def put_off(self, now: float) -> None:
        self.due = now + min(_LONGEST_PAUSE, 0.5 + (now - self.since) / 2)

    def has_trailing_labels(self) -> bool:
        """A label that is keyed by something else than its id is on another partition, and may still be coming."""
        return self.update.is_erasure and self.update.position.partition != NO_PARTITION

    def repeat_erasure(self, now: float) -> None:
        self.due = now + 1 + (now - self.since)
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


def erasures_of(jobs: Iterable[Job]) -> dict[str, list[Position]]:
    erasures: dict[str, list[Position]] = {}
    for job in jobs:
        if job.update.is_erasure:
            erasures.setdefault(job.update.id, []).append(job.update.position)
    return erasures


def is_covered(update: Update, erasures: Mapping[str, Sequence[Position]]) -> bool:
    return not update.is_erasure and update.id in erasures and is_erased(update.position, erasures[update.id])


def are_too_many(waiting: Sequence[Job]) -> bool:
    return len(waiting) > MOST_WAITING or sum(job.size for job in waiting) > MOST_WAITING_BYTES


def surplus(waiting: Sequence[Job]) -> list[Job]:
    """Return the oldest jobs whose documents may never come, as many as must go to make room."""
    extra_jobs = len(waiting) - MOST_WAITING
    extra_bytes = sum(job.size for job in waiting) - MOST_WAITING_BYTES
    oldest = []
    for job in sorted(waiting, key=lambda job: job.since):
        if extra_jobs <= 0 and extra_bytes <= 0:
            break
        if job.is_missing:
            oldest.append(job)
            extra_jobs -= 1
            extra_bytes -= job.size
    return oldest
