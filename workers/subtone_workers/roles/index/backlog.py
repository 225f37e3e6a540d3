"""The jobs that are to be tried again, kept with the partitions that they came from so that they survive a crash."""

from collections.abc import Sequence

from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Record, by_partition
from subtone_workers.roles.index.jobs import ErasuresById, Job, is_covered
from subtone_workers.runtime.state.snapshots import Snapshots


class Backlog:
    def __init__(self, settings: Settings) -> None:
        self.snapshots = Snapshots(settings, list[Job], list)

    def jobs(self) -> list[Job]:
        jobs = []
        for held in self.snapshots.held.values():
            jobs += held.state
        return jobs

    def waiting_jobs(self) -> list[Job]:
        """Return all but the rechecks, whose labels are already written."""
        return [job for job in self.jobs() if not job.update.recheck]

    def waiting_count(self) -> int:
        return len(self.waiting_jobs())

    def add(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            held = self.snapshots.held[job.record.partition]
            held.state.append(job)
            held.changed = True

    def remove(self, jobs: Sequence[Job]) -> None:
        partitions = {job.record.partition for job in jobs}
        identities = set(map(id, jobs))
        for partition in partitions:
            held = self.snapshots.held[partition]
            held.state = [job for job in held.state if id(job) not in identities]
            held.changed = True

    def remove_erased(self, erasures: ErasuresById) -> None:
        """A label that waits for its document, or for its recheck, must not outlive its tombstone."""
        if erasures:
            self.remove([job for job in self.jobs() if is_covered(job.update, erasures)])

    def note_read(self, records: Sequence[Record]) -> None:
        for partition, partition_records in by_partition(records).items():
            self.snapshots.held[partition].note_read(partition_records)
