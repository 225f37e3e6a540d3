"""What a role gives the batch loop, and what it gets from it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence

from subtone_schemas.settings import Settings
from subtone_workers.core.records.record import Partition, Record
from subtone_workers.runtime.loop.floods import FloodGuard
from subtone_workers.runtime.loop.outbox import Outbox
from subtone_workers.runtime.metrics import new_registry


def default_group(role: str, *work: str) -> str:
    """Processes that do different work get different groups, so they never split a topic between them."""
    return ".".join([f"subtone-{role}", *work])


class Role(ABC):
    """The work of one consumer group. The loop never runs two of these methods at once."""

    max_records = 8192
    """In one fetch."""

    def __init__(
        self, settings: Settings, group: str, inputs: Sequence[str], destination: str | Mapping[str, str]
    ) -> None:
        """`group` is the default one. `destination` names where the results go, which tells deployments apart.

        With a destination for each input topic, a deployment keeps its group when it gains another input.
        """
        if isinstance(destination, str):
            destination = dict.fromkeys(inputs, destination)
        self.group = settings.group_name(group)
        self.inputs = inputs
        self.destinations = {topic: destination[topic] for topic in inputs}
        self.registry = new_registry()
        self.flood_guard = FloodGuard(settings.flood_limit)

    @abstractmethod
    async def process(self, topic: str, records: Sequence[Record], outbox: Outbox) -> int | None:
        """Handle records of one topic, in order per partition. Raising ends the process, and they are read again.

        Call `flood_guard.check` once the bad records are known, before anything is published or kept.

        Nothing else runs meanwhile. So a role whose work may be slow handles only the first few, at least one, and
        returns how many. The rest come again in its next turn. None means all of them.
        """

    def start(self) -> None:  # noqa: B027
        """Begin any work that runs beside the loop."""

    async def checkpoint(self, outbox: Outbox, *, final: bool) -> bool:
        """Say whether all that was processed is durable, so that its offsets may be committed.

        A role that holds records back must finish them when `final` is set: its partitions are about to move.
        """
        return True

    async def assign(self, partitions: Collection[Partition]) -> None:  # noqa: B027
        """Take over these partitions, and no others."""

    def caught_up(self, partitions: Collection[Partition], at: float) -> None:  # noqa: B027
        """Learn that all that these partitions held at this time has been read. This may come during `process`."""
