"""The batch loop that every role runs on: fetch, process, await delivery, acknowledge."""

import asyncio
import logging
import signal
import threading
import time
from collections import defaultdict
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust import StreamT
from prometheus_client import Counter, Histogram

from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.health import Health, serve_http
from subtone_workers.runtime.kafka.claims import Claim, choose_group
from subtone_workers.runtime.kafka.clients import async_connection
from subtone_workers.runtime.kafka.faust_overrides import ChunkApp, ChunkSchema
from subtone_workers.runtime.kafka.fetching import Chunk
from subtone_workers.runtime.loop.failure import fail, failing_on_error, is_passing
from subtone_workers.runtime.loop.floods import HeldBackError
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.loop.role import Role
from subtone_workers.runtime.metrics import BulkHistogram, LiveGauge
from subtone_workers.runtime.tuning import tune_for_batches

log = logging.getLogger(__name__)
_LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
_SHUTDOWN_SECONDS = 20
_LAG_SECONDS = 2


class BatchLoop:
    """Runs one role as a Faust agent, until a signal ends it."""

    def __init__(self, role: Role, settings: Settings, claim: Claim) -> None:
        self._role, self._settings = role, settings
        self._group = role.group
        self.flood_guard = role.flood_guard
        self._health = Health(settings.stall_seconds)
        self._lag: dict[Any, int] = {}
        connection = async_connection(settings)
        registry = role.registry
        self._outbox = Outbox(connection, self._group, settings.topics.dead_letter, registry)
        self._app = ChunkApp(self._group, claim, connection | {"max_poll_records": role.most_records}, self)
        self._app.agent(self._app.topic(*role.inputs, schema=ChunkSchema(), acks=False), name="subtone")(self._agent)
        self._events = Counter("subtone_events", "Input records processed", ["topic"], registry=registry)
        self._resets = Counter(
            "subtone_offset_resets",
            "Times that the offset to read next no longer existed",
            ["topic"],
            registry=registry,
        )
        self._batch_size = Histogram(
            "subtone_batch_size", "Records in a batch", ["topic"], buckets=[4**n for n in range(8)], registry=registry
        )
        self._latency = BulkHistogram(
            "subtone_latency_seconds", "From an input's timestamp to its confirmed output", _LATENCY_BOUNDS, registry
        )
        LiveGauge("subtone_lag", "Records past the committed offset", ["topic", "partition"], self._read_lag, registry)
        paused = "Partitions that wait behind a flood of bad records"
        LiveGauge("subtone_paused_partitions", paused, ["topic"], self._read_paused, registry)
        for topic in role.inputs:
            self._events.labels(topic)
            self._resets.labels(topic)

    async def run(self) -> None:
        checks = {"/healthz": self._health.is_alive, "/readyz": self._health.is_ready}
        serve_http(self._settings.metrics_host, self._settings.metrics_port, self._role.registry, checks)
        threading.Thread(target=self._watch_for_stalls, daemon=True).start()
        await self._outbox.start()
        self._role.start()
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        background = [asyncio.create_task(work) for work in (self._start_faust(), self._watch_lag())]
        await stopping.wait()
        self._health.joined = False
        try:
            await asyncio.wait_for(self._app.consumer.finish(), _SHUTDOWN_SECONDS)
        except TimeoutError:
            raise SubtoneError("the last batch could not be finished in time; it will be read again") from None
        for task in background:
            task.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(self._app.stop(), self._outbox.stop()), 5)
        log.info("Stopped")

    async def _start_faust(self) -> None:
        with failing_on_error():
            await self._app.start()

    async def _agent(self, chunks: StreamT[Chunk]) -> None:
        async for chunk in chunks:
            paused = self.flood_guard.paused
            by_topic: dict[tuple[str, bool], list[Record]] = defaultdict(list)
            for partition, records in chunk.records.items():
                # A paused partition's records go on their own, so that the others are not decoded twice.
                by_topic[partition.topic, partition in paused] += records
            # Faust would restart the agent, with this chunk unfinished.
            with failing_on_error():
                for (topic, _), records in by_topic.items():
                    await self._process(topic, records)
            self._health.note_progress()
            chunk.finished.set()

    async def _process(self, topic: str, records: list[Record]) -> None:
        pause = 0.25
        while True:
            try:
                await self._role.process(topic, records, self._outbox)
                break
            except HeldBackError:
                records = self.flood_guard.flowing(records)
                if not records:
                    return
            except TryAgainError as error:
                log.warning("Trying again in %.1f s: %s", pause, error)
                # A restart would not bring the service back.
                self._health.note_progress(waiting=True)
                await asyncio.sleep(pause)
                pause = min(2 * pause, 5)
        self._events.labels(topic).inc(len(records))
        self._batch_size.labels(topic).observe(len(records))
        sent_at = np.fromiter(map(attrgetter("timestamp"), records), np.int64, len(records)) / 1000
        self._latency.observe(topic, np.maximum(0, time.time() - sent_at[sent_at > 0]))

    async def checkpoint(self, *, final: bool) -> bool:
        return await self._role.checkpoint(self._outbox, final=final)

    async def assigned(self, partitions: set[TopicPartition]) -> None:
        self._lag = {}
        self.flood_guard.forget()
        await self._role.assign(partitions)
        self._health.joined = True
        log.info("Group %s gave this process %d partitions of %s", self._group, len(partitions), self._topic_list)

    def offset_reset(self, partition: TopicPartition, wanted: int, first: int) -> None:
        self.flood_guard.forget(partition)
        self._resets.labels(partition.topic).inc()
        cause = f"retention removed {first - wanted} unread records" if first > wanted else "its log is now shorter"
        log.error("%s[%d] has no offset %d: %s. Reading on from %d.", *partition, wanted, cause, first)

    def topic_made_anew(self, partition: TopicPartition) -> None:
        self.flood_guard.forget(partition)
        self._resets.labels(partition.topic).inc()
        log.error("%s was made anew. Reading partition %d from its start.", *partition)

    def _read_paused(self) -> dict[tuple[object, ...], float]:
        topics = [partition.topic for partition in self.flood_guard.paused]
        return {(topic,): topics.count(topic) for topic in self._role.inputs}

    @property
    def _topic_list(self) -> str:
        return ", ".join(self._role.inputs)

    def _read_lag(self) -> dict[Any, int]:
        return self._lag

    async def _watch_lag(self) -> None:
        while True:
            await asyncio.sleep(_LAG_SECONDS)
            with failing_on_error():
                asked_at = time.time()
                try:
                    ends = await asyncio.wait_for(self._app.consumer.ends(), 10)
                except (TimeoutError, KafkaError) as error:
                    if not is_passing(error):
                        raise
                    continue
            self._lag = {partition: max(0, end - committed) for partition, (committed, end) in (ends or {}).items()}
            if ends is not None:
                done = [each for each, (_, end) in ends.items() if self._app.consumer.has_read(each, end)]
                self._role.caught_up(done, asked_at)
                paused = self.flood_guard.paused
                if not any(lag for partition, lag in self._lag.items() if partition not in paused):
                    self._health.note_progress()

    def _watch_for_stalls(self) -> None:
        # A thread, so that it also sees a blocked event loop.
        while True:
            time.sleep(self._settings.stall_seconds / 2)
            if not self._health.is_alive():
                stall = f"no progress on {self._topic_list} for {self._health.stalled_for:.0f} s; try `subtone doctor`"
                if self._health.is_hopeless():
                    fail(SubtoneError(stall))
                log.error("Unhealthy: %s", stall)


def run_role(role: Role, settings: Settings) -> None:
    async def main() -> None:
        with failing_on_error():
            claim = Claim(role.destination, is_checked=not settings.group)
            if claim.is_checked:
                role.group = await choose_group(async_connection(settings), role.group, claim.text, role.inputs)
            await BatchLoop(role, settings, claim).run()

    tune_for_batches()
    asyncio.run(main())
