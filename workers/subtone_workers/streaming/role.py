"""What a role gives the batch loop, and what it gets from it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from aiokafka import TopicPartition
from prometheus_client import CollectorRegistry

from subtone_workers.streaming.outbox import Outbox
from subtone_workers.streaming.record import Record


def default_group(role: str, *work: str) -> str:
    """Processes that do different work get different groups, so they never split a topic between them."""
    return ".".join([f"subtone-{role}", *work])


class Role(ABC):
    """The work of one consumer group. The loop never runs two of these methods at once."""

    group: str
    inputs: Sequence[str]
    registry: CollectorRegistry
    most_records = 8192

    @abstractmethod
    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> None:
        """Handle records of one topic, in order per partition. Raising ends the process, and they are read again."""

    def start(self) -> None:  # noqa: B027
        """Begin any work that runs beside the loop."""

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        """Say whether all that was processed is durable, so that its offsets may be committed.

        A role that holds records back must finish them when `final` is set: its partitions are about to move.
        """
        return True

    async def assign(self, partitions: Collection[TopicPartition]) -> None:  # noqa: B027
        """Take over these partitions, and no others."""

    def caught_up(self, partitions: Collection[TopicPartition], at: float) -> None:  # noqa: B027
        """Learn that all that these partitions held at this time has been processed. This may come during `process`."""
