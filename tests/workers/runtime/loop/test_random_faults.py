"""Whatever faults strike, in whatever order, no event is lost. A failing seed fails the same way each time."""

import asyncio
import random
from collections import Counter

import pytest

from tests.support.memory_broker import Fault, Step
from tests.support.toy_roles import INPUT, OUTPUT, BufferingCopier, Collector, Copier, collected, numbered

ROUNDS = 15
MAX_PROCESSES = 3
STALL_SECONDS = 12


class Chaos:
    """Sends numbers, junk and floods to processes that it strikes, and replaces those that end or stall."""

    def __init__(self, memory, role_type, seed):
        self.numbers = []
        self.junk = []
        self.processes = []
        self._memory = memory
        self._role_type = role_type
        self._random = random.Random(seed)
        self._settings = memory.settings(flood_limit=30, stall_seconds=STALL_SECONDS)

    def play_round(self):
        self.supervise()
        self.send_numbers(self._random.randrange(40))
        self._send_junk(self._random.choice([0, 0, 1, 2, 40]))
        self._memory.inject(
            self._random.choice(list(Fault)), self._random.choice(list(Step)), after=self._random.randrange(3)
        )
        self._change_the_group()
        self._memory.run_for(self._random.uniform(0, 3))
        self.check_that_all_that_is_committed_is_delivered()

    def send_numbers(self, count, partition=None):
        numbers = range(len(self.numbers), len(self.numbers) + count)
        self.numbers += numbers
        self._memory.send(INPUT, numbered(numbers), partition)

    def supervise(self):
        for process in self.processes:
            if process.is_running and not process.health.is_alive():
                process.kill()
        self.processes = [process for process in self.processes if process.is_running]
        if not self.processes:
            self._start()

    def check_that_all_that_is_committed_is_delivered(self):
        if self._role_type is Collector:
            # Its outputs come later, from its state.
            return
        memory = self._memory
        delivered = {record.value for record in memory.read(OUTPUT) + memory.read(memory.topics.dead_letter)}
        committed = memory.broker.groups[memory.group].committed
        for record in memory.read(INPUT):
            if record.offset < committed.get((INPUT, record.partition), 0):
                assert record.value in delivered

    def _send_junk(self, count):
        values = [b"junk %d" % (len(self.junk) + number) for number in range(count)]
        self.junk += values
        self._memory.send(INPUT, [("junk", value) for value in values], self._random.randrange(4))

    def _change_the_group(self):
        process = self._random.choice(self.processes)
        change = self._random.choice(["none", "none", "start", "start", "stop", "kill"])
        if change == "start" and len(self.processes) < MAX_PROCESSES:
            self._start()
        elif change == "stop":
            process.terminate()
        elif change == "kill":
            process.kill()

    def _start(self):
        process = self._memory.start(self._role_type(self._settings, self._take_time), self._settings)
        process.error_is_expected = True
        self.processes.append(process)

    async def _take_time(self, _):
        await asyncio.sleep(self._random.uniform(0, 0.5))


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("role_type", [Copier, BufferingCopier, Collector])
def test_random_faults_lose_no_event_and_count_none_twice_in_state(memory, role_type, seed):
    # Snapshots have random keys, which must not change the number of requests.
    memory.create(memory.topics.state, partitions=1)
    chaos = Chaos(memory, role_type, seed)
    for _ in range(ROUNDS):
        chaos.play_round()
    memory.broker.planned_faults.clear()
    # Good records end any flood.
    for partition in range(4):
        chaos.send_numbers(3, partition)

    def all_is_delivered():
        chaos.supervise()
        return memory.committed(INPUT) == memory.end(INPUT) and set(memory.events(OUTPUT)) == set(chaos.numbers)

    memory.run_until(all_is_delivered)
    assert {letter.value for letter in memory.read(memory.topics.dead_letter)} == set(chaos.junk)
    if role_type is Collector:
        for process in chaos.processes:
            process.kill()
        heir = memory.start(Collector(memory.settings()))
        memory.run_for(10)
        assert collected([heir]) == Counter(chaos.numbers)
