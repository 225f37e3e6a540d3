"""Publishes records and dead letters, and returns only once the broker has confirmed them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from murmurhash2 import murmurhash2
from prometheus_client import CollectorRegistry, Counter

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.records.dead_letters import truncated_letters, whole_letter
from subtone_workers.core.records.record import Outgoing, Record, Rejects
from subtone_workers.runtime.broker import Broker, BrokerError, NoSuchTopicError, TooLargeError, UnavailableError

_JAVA_PARTITIONER_SEED = 0x9747B28C
_WITHOUT_SIGN_BIT = 0x7FFFFFFF
_RETRY_PAUSE_SECONDS = 0.1


def partition_of(key: bytes | None, partitions: int) -> int:
    """Return the partition that Kafka's Java client would choose for a key, so that order per key holds."""
    return (murmurhash2(key or b"", _JAVA_PARTITIONER_SEED) & _WITHOUT_SIGN_BIT) % partitions


class _Letter(NamedTuple):
    whole: Outgoing
    truncated: Iterator[Outgoing]
    """Ever smaller forms, each built only if the one before it is refused."""


class Outbox:
    """A role's way to write to the broker, and to read back what it has stored there."""

    def __init__(self, broker: Broker, group: str, dead_letter_topic: str, registry: CollectorRegistry) -> None:
        self._broker = broker
        self._producer = broker.producer()
        self._group = group
        self._dead_letter_topic = dead_letter_topic
        self._dead_letters = Counter(
            "subtone_dead_letters", "Records sent to the dead-letter topic", ["topic", "reason"], registry=registry
        )

    async def start(self) -> None:
        await self._producer.start()

    async def stop(self) -> None:
        await self._producer.stop()

    async def partition_count(self, topic: str) -> int:
        with _explaining_errors(topic):
            return await self._producer.partition_count(topic)

    async def send(self, topic: str, records: Sequence[Outgoing], partitions: int | None = None) -> None:
        """Spread the records by key over the topic's partitions, or over its first so many."""
        if not records:
            return
        count = partitions or await self.partition_count(topic)
        batches: list[list[Outgoing]] = [[] for _ in range(count)]
        for record in records:
            # This is `partition_of`, without the cost of a call for each event.
            batches[(murmurhash2(record[0] or b"", _JAVA_PARTITIONER_SEED) & _WITHOUT_SIGN_BIT) % count].append(record)
        await self._send_batches(topic, batches)

    async def send_all(self, records_by_topic: Mapping[str, Sequence[Outgoing]]) -> None:
        """Send to several topics at once. If one is missing, even one that gets nothing now, none is written to."""
        if not any(records_by_topic.values()):
            return
        counts = {topic: await self.partition_count(topic) for topic in records_by_topic}
        sends = [self.send(topic, records, counts[topic]) for topic, records in records_by_topic.items() if records]
        if len(sends) == 1:
            # The usual case, which needs no further task.
            await sends[0]
        else:
            await asyncio.gather(*sends)

    async def broadcast(self, topic: str, value: bytes, partitions: int) -> None:
        """Send one value to each of the topic's first so many partitions."""
        record: Outgoing = (b"", value, [])
        await self._send_batches(topic, [[record]] * partitions)

    async def set_aside(self, rejects: Rejects) -> None:
        """Send bad records to the dead-letter topic."""
        if not rejects:
            return
        partitions = await self.partition_count(self._dead_letter_topic)
        letters_by_partition = defaultdict(list)
        for record, error in rejects:
            letter = _Letter(whole_letter(record, error, self._group), truncated_letters(record, error, self._group))
            letters_by_partition[partition_of(record.key, partitions)].append(letter)
        with _explaining_errors(self._dead_letter_topic):
            for partition, letters in letters_by_partition.items():
                await self._send_letters(partition, letters)
        for record, error in rejects:
            self._dead_letters.labels(record.topic, error.reason).inc()

    @contextmanager
    def reading_back(self, topic: str) -> Iterator[Iterator[Record]]:
        """Give all that a topic holds now. Reading blocks, so do it in a thread."""
        with closing(self._broker.read_topic(topic)) as records:
            yield records

    async def _send_batches(self, topic: str, batch_by_partition: Sequence[Sequence[Outgoing]]) -> None:
        deliveries = []
        for partition, batch in enumerate(batch_by_partition):
            if batch:
                deliveries.append(self._producer.send(topic, partition, batch))
        with _explaining_errors(topic):
            await asyncio.gather(*deliveries)

    async def _send_letters(self, partition: int, letters: Sequence[_Letter]) -> None:
        """Send letters whole, as many at a time as the broker takes, and truncate one that it will not take alone."""
        if await self._try_to_send(partition, [letter.whole for letter in letters]):
            return
        if len(letters) == 1:
            await self._send_truncated(partition, letters[0])
            return
        middle = len(letters) // 2
        await self._send_letters(partition, letters[:middle])
        await self._send_letters(partition, letters[middle:])

    async def _send_truncated(self, partition: int, letter: _Letter) -> None:
        for truncated in letter.truncated:
            if await self._try_to_send(partition, [truncated]):
                return
        raise TooLargeError("MessageSizeTooLargeError")

    async def _try_to_send(self, partition: int, letters: Sequence[Outgoing]) -> bool:
        """Return False if the letters are too large for one batch. A broker that is away is waited for."""
        while True:
            try:
                await self._producer.send_compressed(self._dead_letter_topic, partition, letters)
            except TooLargeError:
                return False
            except UnavailableError:
                await asyncio.sleep(_RETRY_PAUSE_SECONDS)
            else:
                return True


@contextmanager
def _explaining_errors(topic: str) -> Iterator[None]:
    try:
        yield
    except NoSuchTopicError:
        advice = "`subtone topics --create` makes it"
        raise SubtoneError(f"cannot write to {topic}: there is no such topic; {advice}") from None
    except BrokerError as error:
        advice = "`subtone doctor` checks topics and ACLs."
        raise SubtoneError(f"cannot write to {topic}: {error}. {advice}") from error
