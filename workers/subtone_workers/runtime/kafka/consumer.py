"""The batch loop's consumer: a Faust app with one agent, for which a whole fetch is one event."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from aiokafka.errors import CommitFailedError, KafkaError
from faust import StreamT

from subtone_workers.core.records.record import Partition
from subtone_workers.runtime.broker import (
    CommitRefusedError,
    Fetch,
    GroupListener,
    Progress,
    Subscription,
    UnavailableError,
)
from subtone_workers.runtime.kafka.faust_overrides import App, PassThroughSchema
from subtone_workers.runtime.kafka.fetching import FetchingThread
from subtone_workers.runtime.kafka.group_claims import Claims

T = TypeVar("T")


@dataclass
class _Job:
    """The agent's event: a fetch, what to do with it, and where to report the outcome."""

    fetch: Fetch
    process: Callable[[Fetch], Awaitable[None]]
    outcome: asyncio.Future[None] = field(default_factory=asyncio.Future)


async def _agent(jobs: StreamT[_Job]) -> None:
    async for job in jobs:
        try:
            await job.process(job.fetch)
        except Exception as error:
            # Faust would restart the agent, with this fetch unfinished.
            job.outcome.set_exception(error)
        else:
            job.outcome.set_result(None)


class FaustConsumer:
    """Implements `runtime.broker.Consumer`."""

    def __init__(
        self,
        connection: dict[str, Any],
        subscription: Subscription,
        claims: Claims,
        listener: GroupListener,
        before_joining: Callable[[], Awaitable[None]],
    ) -> None:
        options = connection | {"max_poll_records": subscription.max_records}
        self._app = App(subscription.group, options, claims, listener)
        inputs = self._app.topic(*subscription.topics, schema=PassThroughSchema(), acks=False)
        self._app.agent(inputs, name="subtone")(_agent)
        self._before_joining = before_joining
        self._deferred: Fetch | None = None

    async def start(self) -> None:
        await self._before_joining()
        await self._app.start()

    async def stop(self) -> None:
        await self._app.stop()

    async def fetch(self, *, skipping: Set[str] = frozenset(), may_wait: bool = True) -> Fetch:
        await self._app.agent_is_ready.wait()
        deferred = self._deferred
        if deferred is None:
            return await self._in_thread(self._thread.fetch(frozenset(skipping), may_wait))
        await self._app.consumer.can_resume_flow.wait()
        self._deferred = None
        return deferred

    async def dispatch(self, fetch: Fetch, process: Callable[[Fetch], Awaitable[None]]) -> bool:
        # Until Faust has finished with a rebalance, it may clear the agent's queue.
        if not self._app.consumer.flow_active:
            self._deferred = replace(fetch, resets=())
            return False
        any_partition = next(iter(fetch.records or fetch.positions), None)
        if any_partition:
            job = _Job(fetch, process)
            await self._app.consumer.send_to_agent(any_partition, job)
            await job.outcome
        return True

    async def commit(self, offsets: Mapping[Partition, int]) -> None:
        try:
            await self._in_thread(self._thread.commit_with_claims(offsets))
        except CommitFailedError as error:
            raise CommitRefusedError(type(error).__name__) from error

    async def seek(self, fetch: Fetch, offsets: Mapping[Partition, int]) -> None:
        await self._in_thread(self._thread.seek_if_current(fetch, offsets))

    async def progress(self) -> dict[Partition, Progress] | None:
        try:
            return await self._in_thread(self._thread.progress())
        except KafkaError as error:
            if error.retriable:
                raise UnavailableError(type(error).__name__) from error
            raise

    @property
    def _thread(self) -> FetchingThread:
        return self._app.consumer.thread

    async def _in_thread(self, work: Coroutine[Any, Any, T]) -> T:
        running = asyncio.run_coroutine_threadsafe(work, self._thread.thread_loop)
        return await asyncio.wrap_future(running)
