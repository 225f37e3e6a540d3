"""How one kind's events are grouped and dated. The rest of this package calls each group an outlet."""

from dataclasses import dataclass
from typing import Self

import msgspec

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.events import Article
from subtone_schemas.kinds import Kind
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.dates import read_seconds

WHOLE_STREAM = "all"
"""The one group of a kind that has no `by`."""


@dataclass(frozen=True)
class Grouping:
    kind: str
    by: str | None = None
    """The path of the field, if there is one."""
    has_time: bool = False

    @classmethod
    def of(cls, kind: Kind) -> Self:
        return cls(kind.name, kind.by, has_time=bool(kind.time))

    @property
    def is_of_articles(self) -> bool:
        return self.kind == Article.kind

    def group_of(self, event: LabeledEvent) -> str | None:
        if self.is_of_articles:
            return event.outlet
        if event.by or self.by:
            return event.by
        return WHOLE_STREAM

    def time_of(self, event: LabeledEvent) -> int | None:
        """Return an event's time in seconds. In a kind that has no `time`, that is when it reached Kafka."""
        if self.is_of_articles:
            return read_seconds(event.published_at)
        if event.time or self.has_time or event.source is None:
            return read_seconds(event.time)
        return event.source.timestamp // 1000

    def described(self, alert: DriftAlert) -> DriftAlert:
        """Return an alert that says what its group is, unless that is an outlet."""
        if self.is_of_articles:
            return alert
        return msgspec.structs.replace(alert, kind=self.kind, by=self.by or msgspec.UNSET)


ARTICLES = Grouping(Article.kind, by="outlet", has_time=True)
