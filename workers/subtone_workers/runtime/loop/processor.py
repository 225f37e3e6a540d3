"""Hands a fetch to a role in batches, and tries a batch again while a service is away or a flood holds part of it."""

import asyncio
import logging
from collections import defaultdict
from typing import NamedTuple

from subtone_schemas.errors import TryAgainError
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.broker import Fetch
from subtone_workers.runtime.health import Health
from subtone_workers.runtime.loop.floods import HeldBackError
from subtone_workers.runtime.loop.metrics import LoopMetrics
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role

log = logging.getLogger(__name__)
_FIRST_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 5


class _BatchKey(NamedTuple):
    topic: str
    is_paused: bool
    """A paused partition's records go on their own, so that the others are not decoded twice."""


class Processor:
    def __init__(self, role: Role, outbox: Outbox, health: Health, metrics: LoopMetrics) -> None:
        self._role = role
        self._outbox = outbox
        self._health = health
        self._metrics = metrics

    async def process(self, fetch: Fetch) -> None:
        """Return once every record has been processed, or waits behind a flood."""
        if not fetch.records:
            return
        batches: dict[_BatchKey, list[Record]] = defaultdict(list)
        for partition, records in fetch.records.items():
            is_paused = partition in self._role.flood_guard.paused
            batches[_BatchKey(partition.topic, is_paused)] += records
        for key, records in batches.items():
            await self._process_batch(key.topic, records)
        self._health.note_progress()

    async def _process_batch(self, topic: str, records: list[Record]) -> None:
        backoff = _FIRST_BACKOFF_SECONDS
        while records:
            try:
                await self._role.process(topic, records, self._outbox)
            except HeldBackError:
                records = self._role.flood_guard.flowing(records)
            except TryAgainError as error:
                log.warning("Trying again in %.1f s: %s", backoff, error)
                # A restart would not bring the service back.
                self._health.note_progress(waiting=True)
                await asyncio.sleep(backoff)
                backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)
            else:
                self._metrics.count_batch(topic, records)
                return
