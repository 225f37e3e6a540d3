"""The batch loop that every role runs on: fetch, process, await the broker's confirmation, and only then commit."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Coroutine, Mapping, Set
from contextlib import asynccontextmanager, suppress
from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Partition
from subtone_workers.runtime.broker import (
    Broker,
    CommitRefusedError,
    Fetch,
    OffsetOutOfRange,
    OffsetReset,
    Progress,
    Subscription,
    TopicRecreated,
    UnavailableError,
)
from subtone_workers.runtime.health import Health
from subtone_workers.runtime.loop.backlog import Backlog
from subtone_workers.runtime.loop.metrics import LoopMetrics
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.processor import Processor
from subtone_workers.runtime.loop.role import Role

log = logging.getLogger(__name__)
_COMMIT_INTERVAL_SECONDS = 1
_LAG_INTERVAL_SECONDS = 2
_LAG_TIMEOUT_SECONDS = 10
_LAST_BATCH_TIMEOUT_SECONDS = 20
_DISCONNECT_TIMEOUT_SECONDS = 5


class BatchLoop:
    """Runs one role on a broker, and delivers each record at least once.

    Processing a fetch, committing and rebalancing take turns. No commit passes a record that is not finished, so
    whatever goes wrong can stall the loop or end it, but cannot skip a record.
    """

    def __init__(self, role: Role, settings: Settings, broker: Broker) -> None:
        self.health = Health(settings.stall_seconds)
        self._role = role
        self._flood_guard = role.flood_guard
        self._metrics = LoopMetrics(role)
        self._outbox = Outbox(broker, role.group, settings.topics.dead_letter, role.registry)
        self._backlog = Backlog(role.max_records)
        self._processor = Processor(role, self._outbox, self._backlog, self.health, self._metrics)
        self._consumer = broker.consumer(Subscription(role.group, role.inputs, role.max_records), listener=self)

        self._turn_lock = asyncio.Lock()
        self._stop_requested = asyncio.Event()
        self._outcome: asyncio.Future[None] = asyncio.Future()
        self._tasks: list[asyncio.Task[None]] = []

        self._read_offsets: dict[Partition, int] = {}
        self._committed_offsets: dict[Partition, int] = {}

    async def run(self) -> None:
        """Work until `stop` is called. The first error is raised at once, with nothing more saved or committed."""
        self._spawn(self._work_until_stopped())
        try:
            await self._outcome
        finally:
            for task in self._tasks:
                task.cancel()

    def stop(self) -> None:
        """Have `run` finish its turn, commit, leave the group and return."""
        self._stop_requested.set()

    async def on_revoked(self) -> None:
        await self._settle()

    async def on_assigned(self, partitions: Set[Partition]) -> None:
        async with self._turn():
            self._metrics.lag = {}
            self._forget_reading()
            self._flood_guard.forget_all()
            await self._role.assign(partitions)
            self.health.joined = True
        topics = ", ".join(self._role.inputs)
        log.info("Group %s gave this process %d partitions of %s", self._role.group, len(partitions), topics)

    def on_error(self, error: BaseException) -> None:
        if not self._outcome.done():
            self._outcome.set_exception(error)

    async def _work_until_stopped(self) -> None:
        await self._outbox.start()
        background_tasks = [
            self._spawn(self._consumer.start()),
            self._spawn(self._consume()),
            self._spawn(self._commit_periodically()),
            self._spawn(self._watch_lag()),
        ]
        await self._stop_requested.wait()

        self.health.joined = False
        try:
            async with asyncio.timeout(_LAST_BATCH_TIMEOUT_SECONDS):
                await self._settle()
        except TimeoutError:
            raise SubtoneError("the last batch could not be finished in time; it will be read again") from None
        for task in background_tasks:
            task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(_DISCONNECT_TIMEOUT_SECONDS):
                await asyncio.gather(self._consumer.stop(), self._outbox.stop())
        log.info("Stopped")
        self._outcome.set_result(None)

    async def _consume(self) -> None:
        while not self._stop_requested.is_set():
            fetch = await self._consumer.fetch(skipping=self._backlog.full_topics, may_wait=not self._backlog)
            async with self._turn():
                await self._handle(fetch)

    async def _handle(self, fetch: Fetch) -> None:
        for reset in fetch.resets:
            self._forget_partition(reset)
            self._report_reset(reset)
        # Reading starts again from the committed offsets, so a fetch that is dropped here comes again.
        if self._stop_requested.is_set() or not fetch.is_current():
            return
        if not await self._consumer.dispatch(fetch, self._processor.process):
            return
        resumed = self._flood_guard.resume()
        self._read_offsets = {**fetch.positions, **resumed}
        for partition, offset in resumed.items():
            self._backlog.drop(partition, from_offset=offset)
        if resumed:
            await self._consumer.seek(fetch, resumed)

    async def _commit_periodically(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_INTERVAL_SECONDS)
            async with self._turn():
                if not self._stop_requested.is_set():
                    await self._checkpoint_and_commit(final=False)

    async def _settle(self) -> None:
        """Commit what is finished, before the partitions go to another process, which reads the rest again."""
        async with self._turn():
            await self._checkpoint_and_commit(final=True)
            self._forget_reading()

    def _forget_reading(self) -> None:
        self._read_offsets = {}
        self._committed_offsets = {}
        self._backlog.clear()

    def _forget_partition(self, reset: OffsetReset) -> None:
        self._read_offsets.pop(reset.partition, None)
        self._flood_guard.forget(reset.partition)
        # What was fetched before retention removed it still belongs to this log.
        is_same_log = isinstance(reset, OffsetOutOfRange) and reset.first > reset.wanted
        if not is_same_log:
            self._backlog.drop(reset.partition)

    def _finished_offsets(self) -> dict[Partition, int]:
        """Return the offsets that were read up to, except where records wait behind a flood or in the backlog."""
        offsets = dict(self._read_offsets)
        for waiting in (self._flood_guard.paused, self._backlog.first_offsets()):
            for partition in waiting.keys() & offsets.keys():
                offsets[partition] = min(offsets[partition], waiting[partition])
        return offsets

    async def _checkpoint_and_commit(self, *, final: bool) -> None:
        is_durable = await self._role.checkpoint(self._outbox, final=final)
        offsets = self._finished_offsets()
        if not is_durable or not offsets or offsets == self._committed_offsets:
            return
        try:
            await self._consumer.commit(offsets)
        except CommitRefusedError:
            log.warning("The group moved on before a commit; the latest records will be processed again")
        else:
            self._committed_offsets = offsets

    async def _watch_lag(self) -> None:
        while True:
            await asyncio.sleep(_LAG_INTERVAL_SECONDS)
            asked_at = time.time()
            try:
                async with asyncio.timeout(_LAG_TIMEOUT_SECONDS):
                    progress = await self._consumer.progress()
            except (TimeoutError, UnavailableError):
                continue
            if progress is None:
                self._metrics.lag = {}
            else:
                self._note_progress(progress, asked_at)

    def _note_progress(self, progress: Mapping[Partition, Progress], asked_at: float) -> None:
        lag = {partition: offsets.lag for partition, offsets in progress.items()}
        self._metrics.lag = lag
        caught_up = []
        for partition, offsets in progress.items():
            if self._read_offsets.get(partition, -1) >= offsets.end:
                caught_up.append(partition)
        self._role.caught_up(caught_up, asked_at)
        unpaused = lag.keys() - self._flood_guard.paused.keys()
        if not any(lag[partition] for partition in unpaused):
            self.health.note_progress()

    def _report_reset(self, reset: OffsetReset) -> None:
        partition = reset.partition
        self._metrics.count_offset_reset(partition.topic)
        if isinstance(reset, TopicRecreated):
            log.error("%s was made anew. Reading partition %d from its start.", *partition)
            return
        cause = "its log is now shorter"
        if reset.first > reset.wanted:
            cause = f"retention removed {reset.first - reset.wanted} unread records"
        log.error("%s[%d] has no offset %d: %s. Reading on from %d.", *partition, reset.wanted, cause, reset.first)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Run alone. A turn that fails never ends, so that no later one can checkpoint its half-done work."""
        await self._turn_lock.acquire()
        try:
            yield
        except Exception as error:
            self.on_error(error)
            # Raising into a rebalance would only be logged, and the rebalance would go on.
            await asyncio.Future()
        self._turn_lock.release()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(self._on_task_done)
        self._tasks.append(task)
        return task

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        if task.cancelled():
            return
        error = task.exception()
        if error:
            self.on_error(error)
