"""A member of a consumer group with no batch loop, for tests of a broker's own behavior."""

import asyncio

from subtone_schemas.settings import Settings
from subtone_workers.runtime.broker import Subscription
from subtone_workers.runtime.kafka.broker import KafkaBroker
from subtone_workers.runtime.kafka.group_claims import Claims

TIMEOUT_SECONDS = 60


def settings_of(rig):
    return Settings(broker=rig.environment["SUBTONE_BROKER"])


def kafka_broker(rig, topic):
    return KafkaBroker(settings_of(rig), Claims.of({topic: "output"}, are_checked=False))


class Member:
    """Joins the group on entering, and leaves it on exit. It notes all that its consumer gives and tells it."""

    def __init__(self, broker, group, topic, max_records=10_000):
        self.consumer = broker.consumer(Subscription(group, [topic], max_records), self)
        self.partitions = set()
        self.fetches = []
        self.records = []
        self.resets = []
        self.positions = {}
        self.commits_on_revoke = False
        self._errors = []

    async def __aenter__(self):
        self._starting = asyncio.create_task(self.consumer.start())
        return self

    async def __aexit__(self, *_):
        await self._starting
        await self.consumer.stop()
        assert not self._errors

    async def on_revoked(self):
        if self.commits_on_revoke and self.positions:
            await self.consumer.commit(self.positions)
        self.partitions = set()
        self.positions = {}

    async def on_assigned(self, partitions):
        self.partitions = partitions

    def on_error(self, error):
        self._errors.append(error)

    async def read_until(self, condition):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not condition():
                fetch = await self.consumer.fetch()
                self.resets += fetch.resets
                if fetch.is_current() and await self.consumer.dispatch(fetch, self._keep):
                    self.positions = fetch.positions

    async def read(self, count):
        """Return the next so many records, or more if they come in the same fetch."""
        before = len(self.records)
        await self.read_until(lambda: len(self.records) >= before + count)
        return self.records[before:]

    async def _keep(self, fetch):
        if fetch.records:
            self.fetches.append(fetch)
        for records in fetch.records.values():
            self.records += records


def read_to_the_end(rig, topic):
    """Return all that a role's consumer gets from a topic on Kafka, once its positions have reached the end."""

    async def read():
        end = rig.end(topic)
        async with Member(kafka_broker(rig, topic), rig.group, topic) as member:
            await member.read_until(lambda: sum(member.positions.values()) >= end)
            return member.records

    return asyncio.run(read())
