"""Small roles, one for each way to use the batch loop. An input record's value is a number, or else it is bad."""

import asyncio
import time
from collections import Counter

from subtone_schemas.errors import BadRecordError
from subtone_workers.runtime.loop.role import Role
from subtone_workers.runtime.state.keyed import Applied, Item, KeyedRole

INPUT = "texts.raw"
OUTPUT = "texts.labeled"
NOT_A_NUMBER = BadRecordError("not_a_number", "the record holds no number")


def numbered(numbers):
    return [(f"key{number % 7}", number) for number in numbers]


def junk(count):
    return [("junk", b"junk")] * count


class Copier(Role):
    """Copies each number to the output. `before_batch` is awaited with each batch's records, and may raise."""

    max_records = 50

    def __init__(self, settings, before_batch=None):
        super().__init__(settings, "copier", [INPUT], OUTPUT)
        self._before_batch = before_batch

    async def process(self, topic, records, outbox):
        if self._before_batch:
            await self._before_batch(records)
        rejects = [(record, NOT_A_NUMBER) for record in records if not record.value.isdigit()]
        self.flood_guard.check(records, rejects)
        await outbox.set_aside(rejects)
        await self._publish([(record.key, record.value, []) for record in records if record.value.isdigit()], outbox)

    async def _publish(self, outputs, outbox):
        await outbox.send(OUTPUT, outputs)


class BufferingCopier(Copier):
    """Holds its outputs back until a checkpoint some seconds later, as the archiver does."""

    def __init__(self, settings, before_batch=None, flush_seconds=3):
        super().__init__(settings, before_batch)
        self._flush_seconds = flush_seconds
        self._flushed_at = time.monotonic()
        self._buffer = []

    async def checkpoint(self, outbox, *, final):
        if final or time.monotonic() > self._flushed_at + self._flush_seconds:
            outputs = self._buffer
            self._buffer = []
            await outbox.send(OUTPUT, outputs)
            self._flushed_at = time.monotonic()
        return not self._buffer

    async def _publish(self, outputs, outbox):
        self._buffer += outputs


class Collector(KeyedRole):
    """Keeps the numbers by their last digit, and publishes each as it is added to the state."""

    max_records = 50

    def __init__(self, settings, before_batch=None):
        super().__init__(settings, "collector", list, source=INPUT, by_key=settings.topics.by_outlet, sink=OUTPUT)
        self._before_batch = before_batch

    async def route(self, records):
        if self._before_batch:
            await self._before_batch(records)
        items = []
        for record in records:
            if record.value.isdigit():
                items.append(Item(record.value[-1:].decode(), record.value))
            else:
                items.append(NOT_A_NUMBER)
        return items

    def apply(self, state, items, second):
        state += [int(routed.item) for routed in items]
        outputs = [(routed.key.encode(), routed.item, []) for routed in items]
        return Applied(outputs, state_changed=bool(items))

    def regroup(self, states, is_ours):
        raise NotImplementedError


def collected(processes):
    """Count each number in the state of the running collectors."""
    counts = Counter()
    for process in processes:
        if process.is_running:
            for state in process.role.states:
                counts.update(state)
    return counts


class Gate:
    """A `before_batch` that holds up a batch with a given number in it, until it is opened."""

    def __init__(self, number):
        self.is_reached = False
        self.is_open = False
        self._value = b"%d" % number

    async def __call__(self, records):
        if any(record.value == self._value for record in records):
            self.is_reached = True
            while not self.is_open:
                await asyncio.sleep(0.1)
