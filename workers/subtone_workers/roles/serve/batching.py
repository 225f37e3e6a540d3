"""Gathers the requests that wait for the same models, and labels them together.

Nothing waits for company: a batch is whatever arrived while the one before it was labeled. A batch goes to a
thread, unless it is small and its models are quick: then the hand-over would cost more than the work.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from subtone_schemas.kinds import Kind
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.runners.base import Runner
from subtone_workers.roles.serve.calls import Call, Decoders, answer_calls
from subtone_workers.roles.serve.metrics import ServeMetrics
from subtone_workers.roles.serve.replies import Reply

LARGE_REQUEST_BYTES = 2**15
_BATCH_BYTES = 2**18
QUICK_REQUEST_BYTES = 2**12
_QUICK_BATCH_BYTES = 2**14
"""Far less than `_BATCH_BYTES`, so such a batch empties its queue, and the event loop has a turn before the next."""
_ENOUGH_REQUESTS = 64
"""With so many, a batch's fixed cost no longer matters."""
_TURNS_FROM_SOCKET_TO_QUEUE = 5
"""Of the event loop."""
_MOST_THREADS = 64
"""Each is started only once all the others are busy."""


class Lane(NamedTuple):
    """Requests wait only for those of their own lane."""

    runners: tuple[Runner[Any], ...]
    is_large: bool


@dataclass(eq=False, slots=True)
class _Waiting:
    call: Call
    reply: asyncio.Future[Reply]
    """It is cancelled if the client goes away."""


class _ThreadsDecoders(threading.local):
    """A decoder keeps counts, so threads share none."""

    def __init__(self) -> None:
        self._by_kind: dict[str, Decoders] = {}

    def of(self, kind: Kind) -> Decoders:
        if kind.name not in self._by_kind:
            unmapped_kind = Kind(kind.name, kind.topics, kind.output, kind.tasks)
            self._by_kind[kind.name] = Decoders(EventDecoder(kind), EventDecoder(unmapped_kind))
        return self._by_kind[kind.name]


class Batcher:
    def __init__(self, metrics: ServeMetrics) -> None:
        self._metrics = metrics
        self._queues: dict[Lane, deque[_Waiting]] = {}
        self._busy_lanes: dict[Lane, asyncio.Task[None]] = {}
        """The event loop itself holds tasks only weakly."""
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "label")
        self._decoders = _ThreadsDecoders()

    async def answer(self, kind: Kind, runners: tuple[Runner[Any], ...], call: Call) -> Reply:
        lane = Lane(runners, is_large=len(call.body) > LARGE_REQUEST_BYTES)
        if lane not in self._queues:
            self._queues[lane] = deque()
            self._busy_lanes[lane] = asyncio.create_task(self._work_off(lane, kind))
        queue = self._queues[lane]
        waiting = _Waiting(call, asyncio.get_running_loop().create_future())
        queue.append(waiting)
        try:
            return await waiting.reply
        except asyncio.CancelledError:
            # Its room in the queue is given to others, so its body must go too.
            if waiting in queue:
                queue.remove(waiting)
            raise

    async def _work_off(self, lane: Lane, kind: Kind) -> None:
        queue = self._queues[lane]
        while batch := _take_batch(queue):
            await self._answer_batch(lane, kind, batch)
            if queue or len(batch) > 1:
                await _let_arrivals_join(queue)
        del self._queues[lane]
        del self._busy_lanes[lane]

    async def _answer_batch(self, lane: Lane, kind: Kind, batch: Sequence[_Waiting]) -> None:
        try:
            if _is_quick(lane, batch):
                replies = self._label(lane, kind, batch)
            else:
                loop = asyncio.get_running_loop()
                replies = await loop.run_in_executor(self._threads, self._label, lane, kind, batch)
        except Exception as error:
            for waiting in batch:
                if not waiting.reply.done():
                    waiting.reply.set_exception(error)
            return
        for waiting, reply in zip(batch, replies, strict=False):
            if not waiting.reply.done():
                waiting.reply.set_result(reply)

    def _label(self, lane: Lane, kind: Kind, batch: Sequence[_Waiting]) -> list[Reply]:
        def is_abandoned() -> bool:
            return all(waiting.reply.done() for waiting in batch)

        decoders = self._decoders.of(kind)
        answers = answer_calls(lane.runners, decoders, [waiting.call for waiting in batch], is_abandoned)
        self._metrics.count_batch(lane.runners, answers.published, decoders.of_events)
        return answers.replies


def _is_quick(lane: Lane, batch: Sequence[_Waiting]) -> bool:
    if not all(runner.is_quick for runner in lane.runners):
        return False
    sizes = [len(waiting.call.body) for waiting in batch]
    return max(sizes) <= QUICK_REQUEST_BYTES and sum(sizes) * len(lane.runners) <= _QUICK_BATCH_BYTES


async def _let_arrivals_join(queue: deque[_Waiting]) -> None:
    """Send the answers, and read the requests that have arrived meanwhile. This never waits for one that has not."""
    idle_turns = 0
    while idle_turns < _TURNS_FROM_SOCKET_TO_QUEUE and len(queue) < _ENOUGH_REQUESTS:
        waiting_before = len(queue)
        await asyncio.sleep(0)
        idle_turns = 0 if len(queue) > waiting_before else idle_turns + 1


def _take_batch(queue: deque[_Waiting]) -> list[_Waiting]:
    batch = []
    size = 0
    while queue and size < _BATCH_BYTES:
        waiting = queue.popleft()
        batch.append(waiting)
        size += len(waiting.call.body)
    return batch
