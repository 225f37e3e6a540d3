"""Clears the labels of the records that the archive's ledger erases, which is how `forget` reaches the index.

Each process clears all that is erased, so that none has to know what the others have done.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from subtone_workers.roles.index.client import Answer
from subtone_workers.roles.index.jobs import MAX_RETRIES_AT_ONCE, RECHECK_SECONDS
from subtone_workers.roles.index.updates import Update, is_valid_id
from subtone_workers.runtime.archive.erasures import Erasures

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 3

Send = Callable[[Sequence[Update]], Awaitable[list[Answer]]]


class _Recheck(NamedTuple):
    due: float
    id: str


class LedgerFollower:
    def __init__(self, erasures: Erasures, send: Send, *, needs_rechecks: bool) -> None:
        self._erasures = erasures
        self._send = send
        self._needs_rechecks = needs_rechecks
        self._next_refresh_at = 0.0
        self._ids_to_clear = list(erasures.take_new_ids())
        self._rechecks: deque[_Recheck] = deque()

    async def clear_next(self) -> None:
        """Clear one batch of documents, the most recently erased first. If this raises, the batch stays queued."""
        await self._queue_new_erasures()
        self._queue_due_rechecks()
        updates = self._erasing_updates(self._ids_to_clear[-MAX_RETRIES_AT_ONCE:])
        answers = await self._send(updates)

        busy_ids = set()
        for update, answer in zip(updates, answers, strict=True):
            if answer.outcome == "busy":
                busy_ids.add(update.id)
            elif answer.outcome == "refused":
                log.error("Could not clear an erased record's labels: the index answered %s", answer.cause)
            elif answer.outcome == "updated" and self._needs_rechecks:
                self._rechecks.append(_Recheck(time.monotonic() + RECHECK_SECONDS, update.id))
        self._ids_to_clear[-MAX_RETRIES_AT_ONCE:] = busy_ids

    async def _queue_new_erasures(self) -> None:
        if time.monotonic() > self._next_refresh_at:
            self._next_refresh_at = time.monotonic() + _REFRESH_SECONDS
            await asyncio.to_thread(self._erasures.refresh)
            self._ids_to_clear += self._erasures.take_new_ids()

    def _queue_due_rechecks(self) -> None:
        while self._rechecks and self._rechecks[0].due < time.monotonic():
            self._ids_to_clear.append(self._rechecks.popleft().id)

    def _erasing_updates(self, ids: Sequence[str]) -> list[Update]:
        updates = []
        for record_id in filter(is_valid_id, ids):
            for position in self._erasures.of(record_id):
                updates.append(Update.erasing(record_id, position))
        return updates
