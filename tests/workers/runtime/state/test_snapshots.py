import asyncio
import random

from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Partition, Record
from subtone_workers.runtime.state.snapshots import Snapshots


class Owner:
    """A process that has taken over partition 0. It is its own outbox, which can die after so many records."""

    def __init__(self, rig):
        self.rig, self.survives = rig, None
        settings = Settings(broker=rig.environment["SUBTONE_BROKER"], topics=rig.topics)
        self.snapshots = Snapshots(settings, bytes, bytes)
        self.snapshots.assign(rig.group, [Partition("input", 0)])
        self.held = asyncio.run(self.snapshots.load())[0]

    async def send(self, topic, records):
        self.rig.send(topic, [(key, value) for key, value, _ in records[: self.survives]])
        self.survives = self.survives and 0

    def save(self, state, offset):
        self.held.state, self.held.changed = state, True
        self.held.note_read([Record("input", 0, offset, 1000, None, None)])
        assert asyncio.run(self.snapshots.save(self, at_once=True))


def test_the_whole_snapshot_that_read_furthest_wins_and_the_rest_are_deleted(bare_rig):
    bare_rig.create(bare_rig.topics.state)
    large = random.Random(0).randbytes(3 * 2**20)
    frozen = Owner(bare_rig)
    frozen.save(b"first", 10)
    Owner(bare_rig).save(large, 30)
    frozen.save(b"stale", 20)
    dying = Owner(bare_rig)
    dying.survives = 2
    dying.save(large[::-1], 40)
    last = Owner(bare_rig)
    assert last.held.state == large
    last.save(b"last", 50)
    latest = {message.key(): message.value() for message in bare_rig.read(bare_rig.topics.state)}
    assert sum(value is not None for value in latest.values()) == 1
    assert Owner(bare_rig).held.state == b"last"
