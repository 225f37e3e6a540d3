"""The indexing role: labeled events in, partial updates of the user's documents out."""

import asyncio
import collections
import logging
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from prometheus_client import Counter, Gauge

from subtone_schemas.errors import BadRecordError, SubtoneError, TryAgainError
from subtone_schemas.kinds import Kind
from subtone_schemas.position import Position
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.records.record import Partition, Record, Rejects, by_partition
from subtone_workers.core.records.tombstones import tombstone_ids, tombstone_position
from subtone_workers.roles.index.client import Answer, IndexClient
from subtone_workers.roles.index.jobs import RECHECK_SECONDS, Job, are_too_many, erasures_of, is_covered, surplus
from subtone_workers.roles.index.updates import Update, fits
from subtone_workers.runtime.archive.erasures import Erasures
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role, default_group
from subtone_workers.runtime.state.snapshots import Snapshots

log = logging.getLogger(__name__)
_RETRIES_AT_ONCE = 2000
_LEDGER_SECONDS = 3


class _Attempt(NamedTuple):
    unfinished: list[Job]
    refused: Rejects


class _ErasedAt(NamedTuple):
    time: float
    id: str


class Indexer(Role):
    def __init__(self, settings: Settings, kind: Kind) -> None:
        if not (name := settings.index.name):
            raise SubtoneError("name the index that holds your documents, with --index or [index] name")
        self._client, self._wait_seconds = IndexClient(settings.index, name), settings.index.wait_seconds
        self._client.check()
        self._needs_rechecks = settings.index.versioning != "internal"
        destination = f"{settings.index.url.rstrip('/')} {settings.index.field}"
        super().__init__(settings, default_group("index", kind.name, name), [kind.output], destination)
        self._waiting = Snapshots(settings, list[Job], list)
        self._erasures, self._ledger_due = Erasures(Archive(settings.archive_location), kind.name), 0.0
        self._unerased = self._erasures.refresh()
        self._erased_lately: collections.deque[_ErasedAt] = collections.deque()
        self._outcomes = Counter("subtone_index_updates", "Tries at an update", ["outcome"], registry=self.registry)
        Gauge("subtone_index_waiting", "Updates to try again", registry=self.registry).set_function(self._backlog)

    async def assign(self, partitions: Collection[Partition]) -> None:
        self._waiting.assign(self.group, partitions)

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        held = await self._waiting.load(outbox)
        if are_too_many(self._waiting_jobs()):
            await self._retry(outbox)
            if are_too_many(self._waiting_jobs()):
                raise TryAgainError(f"the index is turning updates away, and {self._backlog():,} are waiting")
        jobs: list[Job] = []
        rejects: Rejects = []
        for record in records:
            try:
                jobs += [Job(update, record, time.time()) for update in _updates_of(record)]
            except BadRecordError as error:
                rejects.append((record, error))
        unfinished, refused = await self._attempt(jobs)
        self.flood_guard.check(records, [*rejects, *refused])
        await outbox.set_aside([*rejects, *refused])
        self._keep(unfinished)
        self._drop_erased(erasures_of(jobs))
        for partition, share in by_partition(records).items():
            held[partition].note_read(share)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        if not final:
            await self._waiting.load(outbox)
            try:
                await self._follow_ledger()
                await self._retry(outbox)
            except (TryAgainError, OSError) as error:
                log.warning("Trying again soon: %s", error)
        return await self._waiting.save(outbox, at_once=final)

    async def _attempt(self, jobs: Sequence[Job]) -> _Attempt:
        """Return the jobs to try again, and the records that failed for good."""
        tombstones = erasures_of(self._held_jobs()) if jobs else {}
        live = [job for job in jobs if not self._is_erased(job.update, tombstones)]
        answers = await self._send([job.update for job in live])
        now = time.time()
        attempt = _Attempt([], [])
        for job, answer in zip(live, answers, strict=True):
            self._follow_up(job, answer, now, attempt)
        return attempt

    def _follow_up(self, job: Job, answer: Answer, now: float, attempt: _Attempt) -> None:
        update = job.update
        has_time_left = now - job.since < self._wait_seconds
        job.is_missing = answer.outcome == "missing" and not update.is_erasure and not update.recheck
        if answer.outcome == "refused":
            if not update.recheck:
                error = BadRecordError("index_refused", f"the index answered {answer.cause}")
                attempt.refused.append((job.record, error))
        elif job.is_missing and not has_time_left:
            attempt.refused.append(self._given_up(job))
        elif job.is_missing or answer.outcome == "busy":
            job.put_off(now)
            attempt.unfinished.append(job)
        elif job.has_trailing_labels() and has_time_left:
            job.repeat_erasure(now)
            attempt.unfinished.append(job)
        elif answer.outcome == "updated" and self._needs_rechecks and not update.is_erasure:
            job.recheck_later(now)
            attempt.unfinished.append(job)

    async def _send(self, updates: Sequence[Update]) -> list[Answer]:
        answers = await asyncio.to_thread(self._client.send, updates)
        outcomes = [answer.outcome for update, answer in zip(updates, answers, strict=True) if not update.recheck]
        for outcome, count in collections.Counter(outcomes).items():
            self._outcomes.labels(outcome).inc(count)
        return answers

    async def _retry(self, outbox: Outbox) -> None:
        # Documents that never come must not fill the memory, or hold up the others.
        given_up = surplus(self._waiting_jobs())
        await outbox.set_aside([self._given_up(job) for job in given_up if not job.update.is_erasure])
        self._forget(given_up)
        due = self._due_jobs()
        unfinished, refused = await self._attempt(due)
        await outbox.set_aside(refused)
        staying = set(map(id, unfinished))
        self._forget([job for job in due if id(job) not in staying])
        self._drop_erased(erasures_of(due))

    def _due_jobs(self) -> list[Job]:
        now = time.time()
        due = sorted((job for job in self._held_jobs() if job.due <= now), key=lambda job: job.due)
        retries = [job for job in due if not job.update.recheck]
        # Rechecks come as fast as labels do, so a limit would let them pile up.
        rechecks = [job for job in due if job.update.recheck]
        return retries[:_RETRIES_AT_ONCE] + rechecks

    async def _follow_ledger(self) -> None:
        # Each process clears all that is erased, so that none has to know what the others have done.
        if time.monotonic() > self._ledger_due:
            self._ledger_due = time.monotonic() + _LEDGER_SECONDS
            self._unerased += await asyncio.to_thread(self._erasures.refresh)
        while self._erased_lately and self._erased_lately[0].time + RECHECK_SECONDS < time.monotonic():
            self._unerased.append(self._erased_lately.popleft().id)
        ids = self._unerased[-_RETRIES_AT_ONCE:]
        updates = [Update.erasing(each, at) for each in ids if fits(each) for at in self._erasures.of(each)]
        busy = set()
        for update, answer in zip(updates, await self._send(updates), strict=True):
            if answer.outcome == "busy":
                busy.add(update.id)
            elif answer.outcome == "refused":
                log.error("Could not clear an erased record's labels: the index answered %s", answer.cause)
            elif answer.outcome == "updated" and self._needs_rechecks:
                self._erased_lately.append(_ErasedAt(time.monotonic(), update.id))
        self._unerased[-_RETRIES_AT_ONCE:] = busy

    def _is_erased(self, update: Update, tombstones: Mapping[str, Sequence[Position]]) -> bool:
        if update.is_erasure:
            return False
        return is_covered(update, tombstones) or self._erasures.covers(update.id, update.position)

    def _keep(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            held = self._waiting.held[job.record.partition]
            held.state.append(job)
            held.changed = True

    def _drop_erased(self, erasures: Mapping[str, Sequence[Position]]) -> None:
        """A label that waits for its document, or for its recheck, must not outlive its tombstone."""
        if erasures:
            self._forget([job for job in self._held_jobs() if is_covered(job.update, erasures)])

    def _forget(self, jobs: Sequence[Job]) -> None:
        gone = set(map(id, jobs))
        for partition in {job.record.partition for job in jobs}:
            held = self._waiting.held[partition]
            held.state, held.changed = [job for job in held.state if id(job) not in gone], True

    def _given_up(self, job: Job) -> tuple[Record, BadRecordError]:
        waited = f"the index had no document with this id after {time.time() - job.since:,.0f} s"
        return job.record, BadRecordError("not_indexed", waited)

    def _held_jobs(self) -> list[Job]:
        return [job for held in self._waiting.held.values() for job in held.state]

    def _waiting_jobs(self) -> list[Job]:
        return [job for job in self._held_jobs() if not job.update.recheck]

    def _backlog(self) -> int:
        return len(self._waiting_jobs())


def _updates_of(record: Record) -> list[Update]:
    if record.value is not None:
        return [Update.of(decode_labeled(record.value))]
    position = tombstone_position(record)
    return [Update.erasing(record_id, position) for record_id in tombstone_ids(record) if fits(record_id)]
