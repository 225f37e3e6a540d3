"""The interface of every runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, Self, TypeVar

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.labeled import Result
from subtone_schemas.settings import Settings
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.explanation import Explanation
from subtone_workers.core.text.batch import Block

Finding = TypeVar("Finding")
"""What a runner learns from one event alone."""
State = TypeVar("State")

_UNDATED = "undated"
"""Sorts after every date."""


class Runner(ABC, Generic[Finding]):
    """Serves one bundle, in two steps: `read` each event, and then `judge` what was found.

    A new runner derives from `StatelessRunner` or `StatefulRunner`, and gets a line in `registry.py`.
    """

    keeps_state: ClassVar[bool]
    """Whether a result depends on the events before it."""
    gives_scores: ClassVar[bool] = True
    """Whether a result has the score of each chosen label."""
    largest_block = 2**31
    """The most events to `read` at once. A slow runner lowers it, so that its progress shows."""
    is_quick = False
    """Whether any text takes only microseconds a word, so that a server need not hand a few short ones to a thread."""

    def __init__(self, bundle: Bundle) -> None:
        """Raise `SubtoneError` if the bundle cannot be served."""
        self.manifest = bundle.manifest
        self.task = bundle.manifest.task
        self.version = bundle.manifest.version

    @classmethod
    def load(cls, bundle: Bundle, settings: Settings) -> Self:
        """Make the runner. One that has settings overrides this."""
        return cls(bundle)

    @abstractmethod
    def read(self, block: Block) -> list[Finding]:
        """Do the costly work. An event's finding must not depend on the other events of its block.

        A runner for which some texts cost far more than others of their length asks `block.is_overdue` between them. If
        so, it returns the findings of the first events, and at least one.
        """

    @abstractmethod
    def judge(self, events: Sequence[Event], findings: list[Finding]) -> list[Result]:
        """Return a result for each event, in the order given."""

    def explain(self, event: Event) -> Explanation:
        """Return the sentences and words behind an event's score."""
        raise SubtoneError(f"{self.task} cannot explain its labels")


class StatelessRunner(Runner[Result]):
    """Gives each event a result that depends on that event alone, so `read` does all the work."""

    keeps_state = False

    def judge(self, events: Sequence[Event], findings: list[Result]) -> list[Result]:
        return findings


class StatefulRunner(Runner[Finding], Generic[Finding, State]):
    """Judges each event against the earlier ones that have its key.

    A worker stores findings and states in Kafka as MessagePack, so both types are part of the stored format.
    """

    keeps_state = True
    finding_type: type[Finding]
    state_type: type[State]
    """Called with no arguments, it makes an empty state."""

    @abstractmethod
    def key_of(self, finding: Finding) -> str:
        """Return what the state is kept by."""

    @abstractmethod
    def judge_next(self, state: State, event_id: str, finding: Finding) -> Result:
        """Return the event's result, and add the event to the state."""

    @abstractmethod
    def regroup(self, states: Sequence[State], is_ours: Callable[[str], bool]) -> State:
        """Return one state with what these hold for the keys that are ours."""

    def judge(self, events: Sequence[Event], findings: list[Finding]) -> list[Result]:
        """Take the events as a stream of their own, in order of publication, with the undated ones last."""
        dates = [getattr(event, "published_at", None) or _UNDATED for event in events]
        rows_by_date = sorted(range(len(events)), key=dates.__getitem__)
        state = self.state_type()
        results = {}
        for row in rows_by_date:
            results[row] = self.judge_next(state, events[row].id, findings[row])
        return [results[row] for row in range(len(events))]
