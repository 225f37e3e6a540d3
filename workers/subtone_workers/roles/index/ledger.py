"""Clears the labels of the records that the archive's ledger erases, which is how `forget` reaches the index.

Each process clears all that is erased, so that none has to know what the others have done. It notes that with each of
its partitions, and whoever takes one over clears only the rest.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple

from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Partition
from subtone_workers.roles.index.answers import Answer
from subtone_workers.roles.index.cleared import Cleared
from subtone_workers.roles.index.jobs import MAX_RETRIES_AT_ONCE, RECHECK_SECONDS
from subtone_workers.roles.index.updates import Update, is_valid_id
from subtone_workers.runtime.archive.erasures import Erasure, Erasures
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.state.snapshots import Snapshots

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 3
_SAVE_SECONDS = 60

Send = Callable[[Sequence[Update]], Awaitable[list[Answer]]]


class _Recheck(NamedTuple):
    due: float
    erasure: Erasure


class LedgerFollower:
    def __init__(self, settings: Settings, erasures: Erasures, send: Send, *, needs_rechecks: bool) -> None:
        self._erasures = erasures
        self._send = send
        self._needs_rechecks = needs_rechecks
        self._snapshots = Snapshots(settings, Cleared, Cleared)
        self._next_refresh_at = 0.0
        self._next_save_at = 0.0
        self._has_unsaved_work = False
        self._queue: list[Erasure] = []
        self._rechecks: deque[_Recheck] = deque()
        self._refused: set[int] = set()
        """By `noted_at`. These are tried again at the next start."""
        erasures.take_new()

    def assign(self, group: str, partitions: Collection[Partition]) -> None:
        self._snapshots.assign(f"{group}:erasures", partitions)

    async def clear_next(self, outbox: Outbox) -> None:
        """Clear one batch of documents, the most recently erased first. If this raises, the batch stays queued."""
        await self._queue_uncleared(outbox)
        await self._queue_new_erasures()
        self._queue_due_rechecks()
        erasures = [erasure for erasure in self._queue[-MAX_RETRIES_AT_ONCE:] if is_valid_id(erasure.id)]
        answers = await self._send([Update.erasing(erasure.id, erasure.position) for erasure in erasures])

        busy = []
        for erasure, answer in zip(erasures, answers, strict=True):
            self._has_unsaved_work = True
            if answer.outcome == "busy":
                busy.append(erasure)
            elif answer.outcome == "refused":
                log.error("Could not clear an erased record's labels: the index answered %s", answer.cause)
                self._refused.add(erasure.noted_at)
            elif answer.outcome == "updated" and self._needs_rechecks:
                self._rechecks.append(_Recheck(time.monotonic() + RECHECK_SECONDS, erasure))
        self._queue[-MAX_RETRIES_AT_ONCE:] = busy

    async def save(self, outbox: Outbox, *, at_once: bool) -> None:
        """Note what is cleared. No commit waits for this, since losing it only repeats some work."""
        is_due = at_once or time.monotonic() > self._next_save_at
        if not (self._has_unsaved_work and is_due):
            return
        known = (erasure.noted_at for erasure in self._erasures)
        cleared = Cleared.of(known, self._pending(), self._erasures.listed_at)
        for held in self._snapshots.held.values():
            held.state = cleared
            held.changed = True
        await self._snapshots.save(outbox, at_once=True)
        self._has_unsaved_work = False
        self._next_save_at = time.monotonic() + _SAVE_SECONDS

    def _pending(self) -> set[int]:
        self._queue += self._erasures.take_new()
        rechecked = [recheck.erasure for recheck in self._rechecks]
        return self._refused.union(erasure.noted_at for erasure in [*self._queue, *rechecked])

    async def _queue_uncleared(self, outbox: Outbox) -> None:
        """After an assignment, queue what the last owner of any of the partitions had not cleared."""
        if not self._snapshots.unloaded:
            return
        held_by_partition = await self._snapshots.load(outbox)
        uncleared = set(self._queue)
        for cleared in {held.state for held in held_by_partition.values()}:
            uncleared.update(erasure for erasure in self._erasures if not cleared.covers(erasure.noted_at))
        self._queue = sorted(uncleared, key=lambda erasure: erasure.noted_at)

    async def _queue_new_erasures(self) -> None:
        if time.monotonic() > self._next_refresh_at:
            self._next_refresh_at = time.monotonic() + _REFRESH_SECONDS
            await asyncio.to_thread(self._erasures.refresh)
            self._queue += self._erasures.take_new()

    def _queue_due_rechecks(self) -> None:
        while self._rechecks and self._rechecks[0].due < time.monotonic():
            self._queue.append(self._rechecks.popleft().erasure)
