"""The indexing role: labeled events in, partial updates of the user's documents out."""

import asyncio
import collections
import logging
import time
from collections.abc import Collection, Sequence

import msgspec
from aiokafka import TopicPartition
from prometheus_client import Counter, Gauge

from subtone_schemas.errors import BadRecordError, SubtoneError, TryAgainError
from subtone_schemas.events import Kind
from subtone_schemas.labeled import supersedes
from subtone_schemas.settings import Settings
from subtone_workers.archive.erasures import Erasures
from subtone_workers.archive.store import Archive
from subtone_workers.index.client import Answer, IndexClient
from subtone_workers.index.updates import Update, fits
from subtone_workers.inputs.decoder import id_of_key
from subtone_workers.inputs.others import decode_labeled
from subtone_workers.streaming.dead_letters import FloodGuard, Rejects, tombstone_position
from subtone_workers.streaming.metrics import new_registry
from subtone_workers.streaming.outbox import Outbox
from subtone_workers.streaming.record import Record, by_partition
from subtone_workers.streaming.role import Role, default_group
from subtone_workers.streaming.snapshots import Snapshots

log = logging.getLogger(__name__)
_MOST_WAITING = 50_000
_RETRIES_AT_ONCE = 2000
_LONGEST_PAUSE = 60
_LEDGER_SECONDS = 3


class Job(msgspec.Struct, gc=False):
    """An update, with the record that it came from in case it must be set aside."""

    update: Update
    record: Record
    since: float
    due: float = 0
    is_missing: bool = False
    """Whether it waits for something that may never come."""


class Indexer(Role):
    def __init__(self, settings: Settings, kind: Kind) -> None:
        if not (name := settings.index.name):
            raise SubtoneError("name the index that holds your documents, with --index or [index] name")
        self._client, self._wait_seconds = IndexClient(settings.index, name), settings.index.wait_seconds
        self._client.check()
        self.group = settings.group or default_group("index", kind, name)
        self.inputs, self.registry = [settings.topics.labeled(kind)], new_registry()
        self._waiting = Snapshots(settings, self.group, list[Job], list)
        self._flood_guard = FloodGuard(settings.flood_limit)
        self._erasures, self._ledger_due = Erasures(Archive(settings.archive_location), kind), 0.0
        self._unerased = self._erasures.refresh()
        self._outcomes = Counter("subtone_index_updates", "Tries at an update", ["outcome"], registry=self.registry)
        Gauge("subtone_index_waiting", "Updates to try again", registry=self.registry).set_function(self._backlog)

    async def assign(self, partitions: Collection[TopicPartition]) -> None:
        self._waiting.assign(partitions)

    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        held = await self._waiting.load()
        if self._backlog() > _MOST_WAITING:
            await self._retry(outbox)
            if self._backlog() > _MOST_WAITING:
                raise TryAgainError(f"the index is turning updates away, and {self._backlog():,} are waiting")
        jobs, rejects = [], []
        for record in records:
            try:
                if update := _update_of(record):
                    jobs.append(Job(update, record, time.time()))
            except BadRecordError as error:
                rejects.append((record, error))
        unfinished, refused = await self._attempt(jobs)
        self._flood_guard.check(topic, len(records), [error for _, error in (*rejects, *refused)])
        await outbox.set_aside([*rejects, *refused])
        self._keep(unfinished)
        self._drop_erased({job.update.id: job.update for job in jobs if job.update.tasks is None})
        for partition, share in by_partition(records).items():
            held[partition].note_read(share)

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        if not final:
            await self._waiting.load()
            try:
                await self._follow_ledger()
                await self._retry(outbox)
            except (TryAgainError, OSError) as error:
                log.warning("Trying again soon: %s", error)
        return await self._waiting.save(outbox, at_once=final)

    async def _attempt(self, jobs: Sequence[Job]) -> tuple[list[Job], Rejects]:
        """Return the jobs to try again, and the records that failed for good."""
        live = [job for job in jobs if job.update.tasks is None or not self._is_erased(job.update)]
        now, unfinished, refused = time.time(), [], []
        for job, answer in zip(live, await self._send([job.update for job in live]), strict=True):
            job.is_missing = answer.outcome == "missing" and job.update.tasks is not None
            if answer.outcome == "refused":
                error = BadRecordError("index_refused", f"the index answered {answer.cause}")
                refused.append((job.record, error))
            elif job.is_missing and now - job.since >= self._wait_seconds:
                refused.append(self._given_up(job))
            elif job.is_missing or answer.outcome == "busy":
                job.due = now + min(_LONGEST_PAUSE, 0.5 + (now - job.since) / 2)
                unfinished.append(job)
            elif job.update.tasks is None and job.update.precedence[1] >= 0 and now - job.since < self._wait_seconds:
                # A label that is keyed by something else than its id is on another partition, and may still be coming.
                job.due, job.is_missing = now + 1 + (now - job.since), True
                unfinished.append(job)
        return unfinished, refused

    async def _send(self, updates: Sequence[Update]) -> list[Answer]:
        answers = await asyncio.to_thread(self._client.send, updates)
        for outcome, count in collections.Counter(answer.outcome for answer in answers).items():
            self._outcomes.labels(outcome).inc(count)
        return answers

    async def _retry(self, outbox: Outbox) -> None:
        now, jobs = time.time(), [job for held in self._waiting.held.values() for job in held.state]
        missing = sorted((job for job in jobs if job.is_missing), key=lambda job: job.since)
        # Documents that never come must not fill the memory, or hold up the others.
        surplus = missing[: max(0, len(jobs) - _MOST_WAITING)]
        await outbox.set_aside([self._given_up(job) for job in surplus if job.update.tasks is not None])
        self._forget(surplus)
        jobs = [job for held in self._waiting.held.values() for job in held.state if job.due <= now]
        due = sorted(jobs, key=lambda job: job.due)[:_RETRIES_AT_ONCE]
        unfinished, refused = await self._attempt(due)
        await outbox.set_aside(refused)
        staying = set(map(id, unfinished))
        self._forget([job for job in due if id(job) not in staying])

    async def _follow_ledger(self) -> None:
        # Each process clears all that is erased, so that none has to know what the others have done.
        if time.monotonic() > self._ledger_due:
            self._ledger_due = time.monotonic() + _LEDGER_SECONDS
            self._unerased |= await asyncio.to_thread(self._erasures.refresh)
        ids = list(self._unerased)[-_RETRIES_AT_ONCE:]
        updates = [Update.erasing(each, self._unerased[each]) for each in ids if fits(each)]
        answers = await self._send(updates)
        busy = {update.id for update, answer in zip(updates, answers, strict=True) if answer.outcome == "busy"}
        for each in set(ids) - busy:
            del self._unerased[each]

    def _is_erased(self, update: Update) -> bool:
        return self._erasures.covers(update.id, update.precedence[:3])

    def _keep(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            held = self._waiting.held[job.record.partition]
            held.state.append(job)
            held.changed = True

    def _drop_erased(self, erasures: dict[str, Update]) -> None:
        """A label that waits for its document must not outlive its tombstone."""
        for held in self._waiting.held.values() if erasures else ():
            named = [job for job in held.state if job.update.tasks is not None and job.update.id in erasures]
            self._forget(
                [job for job in named if supersedes(erasures[job.update.id].precedence, job.update.precedence)]
            )

    def _forget(self, jobs: Sequence[Job]) -> None:
        gone = set(map(id, jobs))
        for partition in {job.record.partition for job in jobs}:
            held = self._waiting.held[partition]
            held.state, held.changed = [job for job in held.state if id(job) not in gone], True

    def _given_up(self, job: Job) -> tuple[Record, BadRecordError]:
        waited = f"the index had no document with this id after {time.time() - job.since:,.0f} s"
        return job.record, BadRecordError("not_indexed", waited)

    def _backlog(self) -> int:
        return sum(len(held.state) for held in self._waiting.held.values())


def _update_of(record: Record) -> Update | None:
    if record.value is not None:
        return Update.of(decode_labeled(record.value))
    record_id = id_of_key(record.key or b"")
    return Update.erasing(record_id, tombstone_position(record)) if fits(record_id) else None
