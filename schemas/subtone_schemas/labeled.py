"""The labeled event that Subtone publishes."""

from typing import Annotated, Any, Literal

import msgspec

from subtone_schemas.events import Kind

Abstention = Literal["uncertain", "off_topic", "not_english", "too_short"]
Origin = Literal["live", "backfill"]
LABELED_SCHEMA = 1


class Source(msgspec.Struct, gc=False):
    """The Kafka record that an event came from. The timestamp is in milliseconds."""

    topic: str
    partition: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    offset: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    timestamp: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class Result(msgspec.Struct, gc=False):
    """One task's answer. `label` is null when the model abstained; only `uncertain` keeps its scores."""

    label: str | None
    scores: dict[str, float] | None = None
    abstained: Abstention | None = None
    model: str = ""


class LabeledEvent(msgspec.Struct, omit_defaults=True, gc=False):
    """An event's labels by task. Readers need only `id`, `kind` and `labels`."""

    id: str
    kind: Kind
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
