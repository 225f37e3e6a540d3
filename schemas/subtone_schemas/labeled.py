"""The labeled event that Subtone publishes."""

from typing import Annotated, Any, Literal

import msgspec

from subtone_schemas.events import Span
from subtone_schemas.position import NOWHERE, UNKNOWN_TOPIC, Position

Abstention = Literal["uncertain", "off_topic", "not_english", "too_short"]
Tier = Literal["student", "encoder"]
Origin = Literal["live", "backfill"]
LABELED_SCHEMA = 1


class Source(msgspec.Struct, omit_defaults=True, gc=False):
    """The Kafka record that an event came from. The timestamp is in milliseconds.

    `topic_id` is Kafka's own id of the topic, which changes when the topic is made anew and its offsets start again.
    """

    topic: str
    partition: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    offset: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    timestamp: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    topic_id: str = UNKNOWN_TOPIC

    @classmethod
    def at(cls, topic: str, position: Position) -> "Source":
        return cls(topic, position.partition, position.offset, position.timestamp, position.topic_id)

    def position(self, labeled_at: str = "") -> Position:
        return Position(self.timestamp, self.partition, self.offset, labeled_at, self.topic_id)


class Pair(msgspec.Struct, gc=False):
    """A claim and a sentence that argues for it, as offsets in the post's body."""

    claim: Span
    sentence: Span
    score: float


class Result(msgspec.Struct, gc=False):
    """One task's answer. `label` is null when the model abstained; only `uncertain` keeps its scores.

    Where a text may have several labels, `labels` lists the chosen ones, and `label` is the best of them. With many
    labels, `scores` holds the highest few and the chosen ones. `tier` says which model of a cascade answered.
    """

    label: str | None
    scores: dict[str, float] | None = None
    abstained: Abstention | None = None
    model: str = ""
    pairs: list[Pair] | msgspec.UnsetType = msgspec.UNSET
    issue: str | msgspec.UnsetType = msgspec.UNSET
    factors: dict[str, float] | msgspec.UnsetType = msgspec.UNSET
    labels: list[str] | msgspec.UnsetType = msgspec.UNSET
    tier: Tier | msgspec.UnsetType = msgspec.UNSET

    @property
    def is_multi_label(self) -> bool:
        return self.labels is not msgspec.UNSET

    @property
    def chosen_labels(self) -> list[str]:
        """The labels that the text was given, whether it may have one or several."""
        if self.labels is not msgspec.UNSET:
            return self.labels
        if self.label is None:
            return []
        return [self.label]


class LabeledEvent(msgspec.Struct, omit_defaults=True, gc=False):
    """An event's labels by task. Readers need only `id`, `kind` and `labels`.

    An article has `outlet`, `published_at` and `url`. Another kind has `time` and `by`, if its settings name them.
    """

    id: str
    kind: str
    labels: dict[str, Result]
    schema: int | None = None
    origin: Origin | None = None
    labeled_at: str | None = None
    title: str | None = None
    outlet: str | None = None
    published_at: str | None = None
    url: str | None = None
    source: Source | None = None
    carried: dict[str, Any] | None = None
    time: str | None = None
    by: str | None = None

    @property
    def position(self) -> Position:
        labeled_at = self.labeled_at or ""
        if self.source is None:
            return NOWHERE._replace(labeled_at=labeled_at)
        return self.source.position(labeled_at)
