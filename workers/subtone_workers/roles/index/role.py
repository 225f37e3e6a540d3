"""The indexing role: labeled events in, partial updates of the user's documents out."""

import asyncio
import collections
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from prometheus_client import Counter, Gauge

from subtone_schemas.errors import BadRecordError, SubtoneError, TryAgainError
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Partition, Record, Rejects
from subtone_workers.roles.index.answers import Answer
from subtone_workers.roles.index.backlog import Backlog
from subtone_workers.roles.index.client import IndexClient
from subtone_workers.roles.index.jobs import ErasuresById, Job, are_too_many, due_jobs, erasures_of, is_covered, surplus
from subtone_workers.roles.index.ledger import LedgerFollower
from subtone_workers.roles.index.updates import Update, updates_of
from subtone_workers.runtime.archive.erasures import Erasures
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role, default_group

log = logging.getLogger(__name__)


@dataclass
class _Attempt:
    unfinished: list[Job] = field(default_factory=list)
    """The jobs to try again."""
    rejects: Rejects = field(default_factory=list)
    """The records that failed for good."""


class Indexer(Role):
    def __init__(self, settings: Settings, kind: Kind) -> None:
        index = settings.index
        if not index.name:
            raise SubtoneError("name the index that holds your documents, with --index or [index] name")
        self._client = IndexClient(index, index.name)
        self._client.check()
        destination = f"{index.url.rstrip('/')} {index.field}"
        super().__init__(settings, default_group("index", kind.name, index.name), [kind.output], destination)

        self._wait_seconds = index.wait_seconds
        self._needs_rechecks = index.versioning != "internal"
        self._backlog = Backlog(settings)
        self._erasures = Erasures(Archive(settings.archive_location), kind.name)
        self._ledger = LedgerFollower(settings, self._erasures, self._send, needs_rechecks=self._needs_rechecks)

        self._outcomes = Counter("subtone_index_updates", "Tries at an update", ["outcome"], registry=self.registry)
        waiting = Gauge("subtone_index_waiting", "Updates to try again", registry=self.registry)
        waiting.set_function(self._backlog.waiting_count)

    async def assign(self, partitions: Collection[Partition]) -> None:
        self._backlog.snapshots.assign(self.group, partitions)
        self._ledger.assign(self.group, partitions)

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        await self._backlog.snapshots.load(outbox)
        await self._make_room(outbox)
        jobs = []
        rejects: Rejects = []
        for record in records:
            try:
                updates = updates_of(record)
            except BadRecordError as error:
                rejects.append((record, error))
            else:
                jobs += [Job(update, record, since=time.time()) for update in updates]

        attempt = await self._attempt(jobs)
        rejects += attempt.rejects
        self.flood_guard.check(records, rejects)
        await outbox.set_aside(rejects)
        self._backlog.add(attempt.unfinished)
        self._backlog.remove_erased(erasures_of(jobs))
        self._backlog.note_read(records)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        if not final:
            await self._backlog.snapshots.load(outbox)
            try:
                await self._ledger.clear_next(outbox)
                await self._work_off_backlog(outbox)
            except (TryAgainError, OSError) as error:
                log.warning("Trying again soon: %s", error)
        await self._ledger.save(outbox, at_once=final)
        return await self._backlog.snapshots.save(outbox, at_once=final)

    async def _make_room(self, outbox: Outbox) -> None:
        """Raise if the backlog is full and stays full."""
        if not are_too_many(self._backlog.waiting_jobs()):
            return
        await self._work_off_backlog(outbox)
        waiting = self._backlog.waiting_jobs()
        if are_too_many(waiting):
            raise TryAgainError(f"the index is turning updates away, and {len(waiting):,} are waiting")

    async def _work_off_backlog(self, outbox: Outbox) -> None:
        await self._give_up_surplus(outbox)
        due = due_jobs(self._backlog.jobs(), time.time())
        attempt = await self._attempt(due)
        await outbox.set_aside(attempt.rejects)
        unfinished = set(map(id, attempt.unfinished))
        self._backlog.remove([job for job in due if id(job) not in unfinished])
        self._backlog.remove_erased(erasures_of(due))

    async def _give_up_surplus(self, outbox: Outbox) -> None:
        """Documents that never come must not fill the memory, or hold up the others."""
        jobs = surplus(self._backlog.waiting_jobs())
        rejects = [(job.record, _not_indexed(job)) for job in jobs if not job.update.is_erasure]
        await outbox.set_aside(rejects)
        self._backlog.remove(jobs)

    async def _attempt(self, jobs: Sequence[Job]) -> _Attempt:
        """Send the jobs that are not erased."""
        attempt = _Attempt()
        if not jobs:
            return attempt
        tombstones = erasures_of(self._backlog.jobs())
        live_jobs = [job for job in jobs if not self._is_erased(job.update, tombstones)]
        answers = await self._send([job.update for job in live_jobs])
        now = time.time()
        for job, answer in zip(live_jobs, answers, strict=True):
            self._follow_up(job, answer, now, attempt)
        return attempt

    def _follow_up(self, job: Job, answer: Answer, now: float, attempt: _Attempt) -> None:
        """Reject a job or schedule its next try. If neither is needed, it is finished."""
        update = job.update
        has_time_left = now - job.since < self._wait_seconds
        job.is_missing = answer.outcome == "missing" and not update.is_erasure and not update.recheck
        if answer.outcome == "refused":
            if not update.recheck:
                error = BadRecordError("index_refused", f"the index answered {answer.cause}")
                attempt.rejects.append((job.record, error))
        elif job.is_missing and not has_time_left:
            attempt.rejects.append((job.record, _not_indexed(job)))
        elif job.is_missing or answer.outcome == "busy":
            job.retry_later(now)
            attempt.unfinished.append(job)
        elif job.may_have_trailing_labels() and has_time_left:
            job.repeat_erasure_later(now)
            attempt.unfinished.append(job)
        elif answer.outcome == "updated" and self._needs_rechecks and not update.is_erasure:
            job.recheck_later(now)
            attempt.unfinished.append(job)

    async def _send(self, updates: Sequence[Update]) -> list[Answer]:
        answers = await asyncio.to_thread(self._client.send, updates)
        outcomes = []
        for update, answer in zip(updates, answers, strict=True):
            if not update.recheck:
                outcomes.append(answer.outcome)
        for outcome, count in collections.Counter(outcomes).items():
            self._outcomes.labels(outcome).inc(count)
        return answers

    def _is_erased(self, update: Update, tombstones: ErasuresById) -> bool:
        if update.is_erasure:
            return False
        return is_covered(update, tombstones) or self._erasures.covers(update.id, update.position)


def _not_indexed(job: Job) -> BadRecordError:
    waited = time.time() - job.since
    return BadRecordError("not_indexed", f"the index had no document with this id after {waited:,.0f} s")
