import random

from prometheus_client import CollectorRegistry

from subtone_workers.core.records.record import Partition, Record
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.state.snapshots import Snapshots
from tests.support.memory_client import Connection


class Owner:
    """A process that has taken over partition 0."""

    def __init__(self, memory):
        self._memory = memory
        self._outbox = Outbox(Connection(memory.broker), memory.group, memory.topics.dead_letter, CollectorRegistry())
        self._snapshots = Snapshots(memory.settings(), bytes, bytes)
        self._snapshots.assign(memory.group, [Partition("input", 0)])
        self.held = memory.run(self._snapshots.load(self._outbox))[0]

    def save(self, state, offset):
        self.held.state = state
        self.held.changed = True
        self.held.note_read([Record("input", 0, offset, 1000, None, None)])
        assert self._memory.run(self._snapshots.save(self._outbox, at_once=True))


def test_the_whole_snapshot_that_read_furthest_wins_and_the_rest_are_deleted(memory):
    topic = memory.topics.state
    memory.create(topic, partitions=1)
    large = random.Random(0).randbytes(3 * 2**20)
    frozen = Owner(memory)
    frozen.save(b"first", 10)
    Owner(memory).save(large, 30)
    frozen.save(b"stale", 20)

    log = memory.broker.log(Partition(topic, 0))
    pieces_before = len(log.records)
    Owner(memory).save(large[::-1], 40)
    # That owner died after two pieces.
    del log.records[pieces_before + 2 :]

    last = Owner(memory)
    assert last.held.state == large
    last.save(b"last", 50)
    compacted = {record.key: record.value for record in memory.read(topic)}
    assert sum(value is not None for value in compacted.values()) == 1
    assert Owner(memory).held.state == b"last"
