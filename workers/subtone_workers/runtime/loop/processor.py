"""Hands records to a role in batches, and tries a batch again while a service is away or a flood holds part of it."""

import asyncio
import logging
import time

from subtone_schemas.errors import TryAgainError
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.broker import Fetch
from subtone_workers.runtime.health import Health
from subtone_workers.runtime.loop.backlog import Backlog
from subtone_workers.runtime.loop.floods import HeldBackError
from subtone_workers.runtime.loop.metrics import LoopMetrics
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role

log = logging.getLogger(__name__)
_FIRST_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 5


class Processor:
    def __init__(self, role: Role, outbox: Outbox, backlog: Backlog, health: Health, metrics: LoopMetrics) -> None:
        self._role = role
        self._outbox = outbox
        self._backlog = backlog
        self._health = health
        self._metrics = metrics

    async def process(self, fetch: Fetch) -> None:
        """Give each topic a turn. Every record is then processed, waits behind a flood, or is in the backlog."""
        for topic, records in self._backlog.take(fetch.records).items():
            started_at = time.monotonic()
            left_over = []
            # A paused partition's records go on their own, so that the others are not decoded twice.
            for batch in self._role.flood_guard.split(records):
                left_over += await self._process_batch(topic, batch)
            if left_over:
                seconds_each = (time.monotonic() - started_at) / (len(records) - len(left_over))
                self._backlog.put_back(topic, left_over, seconds_each)
            self._health.note_progress()

    async def _process_batch(self, topic: str, records: list[Record]) -> list[Record]:
        """Return the records that the role did not get to."""
        backoff = _FIRST_BACKOFF_SECONDS
        unchecked: list[Record] = []
        while records:
            try:
                handled = await self._role.process(topic, records, self._outbox)
            except HeldBackError as error:
                # The guard has yet to see the rest, which may end the flood.
                unchecked = records[error.checked :] + unchecked
                records = self._role.flood_guard.flowing(records[: error.checked])
            except TryAgainError as error:
                log.warning("Trying again in %.1f s: %s", backoff, error)
                # A restart would not bring the service back.
                self._health.note_progress(waiting=True)
                await asyncio.sleep(backoff)
                backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)
            else:
                if handled is None:
                    handled = len(records)
                self._metrics.count_batch(topic, records[:handled])
                return records[handled:] + unchecked
        return unchecked
