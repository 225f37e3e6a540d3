"""Runs any role on the in-memory broker, in milliseconds. The `memory` fixture gives a `MemoryRig`.

    def test_a_crash_loses_nothing(memory):
        topics = memory.topics                      # the default names; each exists, with 4 partitions
        memory.send(topics.questions_raw, [("key", {"id": "1", "title": "Why?"})])
        memory.inject(Fault.CRASH_BEFORE, Step.COMMIT)
        memory.start(make_worker(memory.settings(), ["intent"])).wait()

        worker = memory.start(make_worker(memory.settings(flood_limit=0), ["intent"]))
        memory.drain(topics.questions_raw)          # or run_until(condition), or run_for(seconds)
        assert [event["id"] for event in memory.events(topics.questions_labeled)] == ["1", "1"]
        assert worker.metric("subtone_events_total") == [1]
        worker.stop()                               # or kill()

The real `BatchLoop` runs, and only inside the calls that wait. Time is virtual: `time.time` and `time.monotonic` jump
from timer to timer, so an hour's wait costs little. Use a new role object for each start, as a new process would.
`Role.start` is not called, since its threads would outlive the test. Logs are in pytest's `caplog`. A role's error is
raised from the call that waits, unless that is the process's own `wait()`, which returns it.
"""

import asyncio
import json
import os
import time
from contextlib import ExitStack

from benchmarks.rig import RigTopics
from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Partition
from subtone_workers.runtime.loop.batch_loop import BatchLoop
from subtone_workers.runtime.loop.outbox import partition_of
from tests.support.memory_broker import MemoryBroker
from tests.support.memory_client import Connection
from tests.support.virtual_time import VirtualClock, VirtualLoop

POLL_SECONDS = 0.1


class MemoryProcess:
    """A role on its batch loop."""

    def __init__(self, rig, role, settings):
        self.role = role
        self.error_is_expected = False
        self._rig = rig
        self._connection = Connection(rig.broker, on_crash=lambda: self._task.cancel())
        self._loop = BatchLoop(role, settings, self._connection)
        self.health = self._loop.health
        self._task = asyncio.create_task(self._loop.run())
        self._task.add_done_callback(lambda _: self._connection.crash())

    @property
    def is_running(self):
        return not self._task.done()

    @property
    def error(self):
        if self.is_running or self._task.cancelled():
            return None
        return self._task.exception()

    def ready(self):
        self._rig.run_until(self.health.is_ready)
        return self

    def wait(self):
        """Run until this process has ended. Return its error, which is None after a stop or a crash."""
        self.error_is_expected = True
        self._rig.run_until(lambda: not self.is_running)
        return self.error

    def terminate(self):
        """Do as SIGTERM does, without waiting."""
        self._loop.stop()

    def stop(self):
        self.terminate()
        self._rig.run_until(lambda: not self.is_running)

    def kill(self):
        self._rig.call(self._connection.crash)
        self.wait()

    def metric(self, name, **labels):
        values = []
        for family in self.role.registry.collect():
            for sample in family.samples:
                if sample.name == name and labels.items() <= sample.labels.items():
                    values.append(sample.value)
        return values


class MemoryRig:
    def __init__(self):
        self.broker = MemoryBroker()
        self.clock = VirtualClock()
        self.inject = self.broker.inject
        self.group = "test-group"
        self.topics = RigTopics()
        self.processes = []
        self.create(*self.topics.model_dump().values())
        self._cleanup = ExitStack()

    def __enter__(self):
        self._cleanup.enter_context(self.clock.patch())
        self._loop = VirtualLoop(self.clock)
        self._cleanup.callback(self._loop.close)
        self._cleanup.callback(lambda: self.run(_cancel_other_tasks()))
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def settings(self, **overrides):
        return Settings(**{"group": self.group, "home": os.environ["SUBTONE_HOME"], **overrides})

    def create(self, *topics, **options):
        """Create topics, or replace them with empty ones. The options are `partitions` and `max_message_bytes`."""
        for topic in topics:
            self.broker.create(topic, **options)

    def start(self, role, settings=None):
        """The loop itself takes only `stall_seconds` and the dead-letter topic from the settings."""
        process = self.call(MemoryProcess, self, role, settings or self.settings())
        self.processes.append(process)
        return process

    def send(self, topic, records, partition=None, headers=(), timestamp=None):
        """Send keys with values, which are bytes, None or anything that JSON can hold."""
        partition_count = len(self.broker.partitions(topic))
        for key, value in records:
            if isinstance(key, str):
                key = key.encode()
            if value is not None and not isinstance(value, bytes):
                value = json.dumps(value).encode()
            number = partition_of(key, partition_count) if partition is None else partition
            self.broker.append(Partition(topic, number), [(key, value, headers)], timestamp)

    def read(self, topic):
        """Return the topic's `Record`s, partition by partition."""
        return self.broker.read(topic)

    def events(self, topic):
        return [json.loads(record.value) for record in self.read(topic) if record.value]

    def end(self, topic):
        return sum(self.broker.log(partition).end for partition in self.broker.partitions(topic))

    def committed(self, topic, group=None):
        offsets = self.broker.groups[group or self.group].committed
        return sum(offsets.get(partition, 0) for partition in self.broker.partitions(topic))

    def drain(self, topic, group=None):
        """Run until the group has committed all of the topic."""
        self.run_until(lambda: self.committed(topic, group) == self.end(topic))

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        self.run_until(lambda: time.monotonic() >= end, seconds + 1)

    def run_until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while True:
            self._raise_unexpected_error()
            outcome = condition()
            if outcome:
                return outcome
            if time.monotonic() > deadline:
                raise TimeoutError(f"still not true after {seconds} virtual seconds")
            self.run(asyncio.sleep(POLL_SECONDS))

    def run(self, coroutine):
        return self._loop.run_until_complete(coroutine)

    def call(self, function, *arguments):
        """Call a function that needs a running event loop."""

        async def call():
            return function(*arguments)

        return self.run(call())

    def _raise_unexpected_error(self):
        for process in self.processes:
            if process.error and not process.error_is_expected:
                raise process.error


async def _cancel_other_tasks():
    # A process that ends begins a rebalance, which is another task.
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=POLL_SECONDS)
