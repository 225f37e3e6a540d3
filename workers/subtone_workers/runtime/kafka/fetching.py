"""The half of our Faust overrides that runs in the consumer's thread: it joins the group, fetches and commits."""

import asyncio
import logging
from collections.abc import Mapping, Set
from typing import Any, Protocol

from aiokafka import TopicPartition
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)
from faust.transport.drivers import aiokafka as driver

from subtone_workers.core.records.record import Partition
from subtone_workers.runtime.broker import Fetch, OffsetOutOfRange, OffsetReset, Progress, TopicRecreated
from subtone_workers.runtime.kafka.aiokafka_overrides import ExtendedConsumer, positions_of
from subtone_workers.runtime.kafka.group_claims import Claims, GroupClaimedError, claim_group
from subtone_workers.runtime.kafka.limits import KEEP_ALIVE_OPTIONS
from subtone_workers.runtime.kafka.topic_ids import TopicIds

log = logging.getLogger(__name__)
FAUST_LOG = logging.getLogger("faust")

_FETCH_WAIT_MS = 500
_PREPARE_TIMEOUT_SECONDS = 10
_RETRY_PAUSE_SECONDS = 0.05

CONSUMER_OPTIONS = KEEP_ALIVE_OPTIONS | {
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    # We reset offsets ourselves, to tell the user when records went missing before we could read them.
    "auto_offset_reset": "none",
    # The smallest session that brokers allow by default is 6 s; another worker takes over soon after it ends.
    "session_timeout_ms": 8_000,
    "heartbeat_interval_ms": 1_000,
    "rebalance_timeout_ms": 30_000,
    "request_timeout_ms": 40_000,
    "metadata_max_age_ms": 5_000,
    "fetch_max_bytes": 6 * 2**20,
    # So that a process with few partitions gets batches as large as one with many.
    "max_partition_fetch_bytes": 3 * 2**20,
}


class _App(Protocol):
    """What the thread asks of the Faust app."""

    conf: Any
    claims: Claims
    consumer_options: dict[str, Any]


class FetchingThread(driver.AIOKafkaConsumerThread):
    app: _App  # type: ignore[assignment]
    logger = FAUST_LOG

    def __post_init__(self) -> None:
        super().__post_init__()
        self._missing_topics: Set[str] = frozenset()
        self._topic_ids = TopicIds()
        self._prepared_assignment: object = None

    def _create_worker_consumer(self, transport: Any) -> ExtendedConsumer:
        # Faust's own reads aborted transactions, and with SASL it drops the TLS context.
        return ExtendedConsumer(group_id=self.app.conf.id, **CONSUMER_OPTIONS, **self.app.consumer_options)

    @property
    def _kafka(self) -> ExtendedConsumer:
        consumer: ExtendedConsumer = self._ensure_consumer()
        return consumer

    async def fetch(self, skipping: Set[str], may_wait: bool) -> Fetch:
        assignment = await self._wait_for_assignment()

        def is_current() -> bool:
            return self._kafka.stable_assignment() is assignment

        resets = await self._rewind_recreated_topics()
        self._kafka.pause_only(skipping)
        wait_ms = _FETCH_WAIT_MS if may_wait else 0
        records = {}
        try:
            records = await self._kafka.fetch_records(self._topic_ids.current, wait_ms)
        except NoOffsetForPartitionError as error:
            await self._rewind(error.args[0])
        except OffsetOutOfRangeError as error:
            resets += await self._rewind_out_of_range(error.args[0])
        if not is_current():
            # The fetch spanned a rebalance, so its records are of an assignment that is not prepared.
            self._seek({partition: fetched[0].offset for partition, fetched in records.items()})
            return Fetch({}, {}, is_current, resets)
        # Nothing is awaited between a fetch and here, so these positions are just past its records. They are also
        # past any transaction markers and compacted gaps that follow, so lag reaches zero.
        return Fetch(records, positions_of(assignment), is_current, resets)

    async def seek_if_current(self, fetch: Fetch, offsets: Mapping[Partition, int]) -> None:
        if fetch.is_current():
            self._seek(offsets)

    async def commit_with_claims(self, offsets: Mapping[Partition, int]) -> None:
        commits = {}
        for partition, offset in offsets.items():
            commits[TopicPartition(*partition)] = (offset, self.app.claims.by_topic[partition.topic])
        await self._kafka.commit(commits)

    async def progress(self) -> dict[Partition, Progress] | None:
        if self._consumer is None or not self._kafka.has_started():
            return None
        # Faust never looks at a failed JoinGroup or SyncGroup, and stays alive with nothing to read.
        self._kafka.raise_group_error()
        if self._kafka.is_rebalancing():
            return None
        topics = self._kafka.subscription()
        await self._refresh_metadata(topics)
        if self._missing_topics == topics:
            return None
        partitions = list(self._kafka.assignment())
        if not partitions:
            return {}
        commits = await self._kafka.fetch_commits(partitions)
        ends = await self._kafka.end_offsets(partitions)
        committed = {partition: commit.offset for partition, commit in commits.items()}
        return {partition: Progress(committed.get(partition, 0), end) for partition, end in ends.items()}

    async def _refresh_metadata(self, topics: Set[str]) -> None:
        await self._kafka.client.force_metadata_update()
        forbidden = topics & self._kafka.client.cluster.unauthorized_topics
        if forbidden:
            raise TopicAuthorizationFailedError(", ".join(sorted(forbidden)))
        missing = {topic for topic in topics if not self._kafka.partitions_for_topic(topic)}
        if missing - self._missing_topics:
            log.warning("Waiting for %s to exist", ", ".join(sorted(missing)))
        self._missing_topics = missing
        await self._topic_ids.ask(self._kafka.client, topics)

    async def _wait_for_assignment(self) -> Any:
        """Return the assignment once no rebalance is under way, and it is prepared for reading."""
        while True:
            assignment = self._kafka.stable_assignment()
            if assignment is None:
                await asyncio.sleep(_RETRY_PAUSE_SECONDS)
            elif assignment is self._prepared_assignment:
                return assignment
            elif await self._try_to_prepare():
                self._prepared_assignment = assignment
            else:
                await asyncio.sleep(_RETRY_PAUSE_SECONDS)

    async def _try_to_prepare(self) -> bool:
        """Claim the group and learn the topics' ids. Return False if a rebalance or a passing error interrupts."""
        try:
            async with asyncio.timeout(_PREPARE_TIMEOUT_SECONDS):
                await self._check_claims()
                await self._topic_ids.ask(self._kafka.client, self._kafka.subscription())
        except (TimeoutError, CommitFailedError, IllegalStateError):
            return False
        except KafkaError as error:
            if error.retriable:
                return False
            raise
        return True

    async def _check_claims(self) -> None:
        claims = self.app.claims
        if claims.are_checked and not await claim_group(self._kafka, claims):
            await self._kafka.leave_group()
            raise GroupClaimedError("Another deployment has just claimed this group")

    async def _rewind_recreated_topics(self) -> list[OffsetReset]:
        """Read a topic that was created again from its start, even if it has already grown past our offsets."""
        recreated = self._topic_ids.update()
        if not recreated:
            return []
        resets: list[OffsetReset] = []
        for partition in self._kafka.assignment():
            if partition.topic in recreated:
                await self._rewind(partition)
                resets.append(TopicRecreated(partition))
        return resets

    async def _rewind_out_of_range(self, wanted_offsets: Mapping[Partition, int]) -> list[OffsetReset]:
        resets: list[OffsetReset] = []
        for partition, wanted in wanted_offsets.items():
            first = await self._rewind(partition)
            resets.append(OffsetOutOfRange(partition, wanted, first))
        # The topic may have been created again, and its records must not pass for the old one's.
        self._prepared_assignment = None
        return resets

    async def _rewind(self, partition: Partition) -> int:
        first = await self._kafka.first_offset(partition)
        self._seek({partition: first})
        return first

    def _seek(self, offsets: Mapping[Partition, int]) -> None:
        for partition, offset in offsets.items():
            if partition in self._kafka.assignment():
                self._kafka.seek(TopicPartition(*partition), offset)
