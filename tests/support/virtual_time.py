"""An event loop on a clock that jumps to the next timer, so that waiting takes no time and every run is the same."""

import asyncio
import selectors
import time
from unittest import mock

SHORTEST_JUMP = 1e-6


class VirtualClock:
    """Stands in for `time.time`, `time.time_ns` and `time.monotonic`. It starts at the real time."""

    def __init__(self):
        self.elapsed = 0.0
        self._wall_start = float(int(time.time()))
        self._monotonic_start = float(int(time.monotonic()) + 1)

    def patch(self):
        return mock.patch.multiple(time, time=self.time, time_ns=self.time_ns, monotonic=self.monotonic)

    def advance(self, seconds):
        """Stand for work that blocks the event loop."""
        self.elapsed += seconds

    def time(self):
        return self._wall_start + self.elapsed

    def time_ns(self):
        return int(self.time() * 10**9)

    def monotonic(self):
        return self._monotonic_start + self.elapsed


class _JumpingSelector(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for another"
        if timeout:
            self._clock.elapsed += max(timeout, SHORTEST_JUMP)
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """Use it while the clock is patched in. Work that is meant for a thread runs in place."""

    def __init__(self, clock):
        super().__init__(_JumpingSelector(clock))

    def run_in_executor(self, executor, function, *arguments):
        async def call():
            return function(*arguments)

        return self.create_task(call())
