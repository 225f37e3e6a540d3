"""Finds the latest version of each scored article among labeled events."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.drift.grouping import Grouping
from subtone_workers.core.drift.outlet_names import OutletNames
from subtone_workers.core.drift.scored import Scored, scored_of
from subtone_workers.core.records.order import Version, in_order
from subtone_workers.core.text.names import shown_title


class Headline(msgspec.Struct, gc=False):
    """A scored article, with what a page shows of it."""

    scored: Scored
    outlet: str
    title: str | None
    url: str | None

    @property
    def shown_title(self) -> str:
        return shown_title(self.title or "") or self.scored.id

    def with_scores(self, scores: dict[str, float]) -> "Headline":
        if scores is self.scored.scores:
            return self
        return msgspec.structs.replace(self, scored=msgspec.structs.replace(self.scored, scores=scores))


@dataclass(frozen=True)
class LatestArticles:
    articles: list[Headline]
    """One for each task and id."""
    replaced: int
    """How many of a file's results gave way to a different one with the same id."""


class _SharedIdCounter:
    """Counts a file's different results that share an id. They may be edits, or articles that lost their own ids."""

    def __init__(self) -> None:
        self._identities: set[int] = set()
        self._versions: set[int] = set()

    def add(self, event: LabeledEvent, scored: Scored) -> None:
        identity = (scored.task, scored.id)
        content = (event.title, event.outlet, event.by, event.url, scored.time, *scored.scores.values())
        self._identities.add(hash(identity))
        self._versions.add(hash((identity, content)))

    @property
    def replaced(self) -> int:
        return len(self._versions) - len(self._identities)


def latest_articles(
    events: Iterable[LabeledEvent], grouping: Grouping, outlet_names: OutletNames, tasks: Sequence[str], now: float
) -> LatestArticles:
    """Keep the results of these tasks, or of all if none is given."""
    versions_by_identity: dict[tuple[str, str], list[Version[Headline]]] = defaultdict(list)
    shared_ids = _SharedIdCounter()
    for event in events:
        for scored in scored_of(event, now, grouping):
            if tasks and scored.task not in tasks:
                continue
            if event.source is None:
                shared_ids.add(event, scored)
            headline = Headline(scored, outlet_names.name(grouping.group_of(event)), event.title, event.url)
            versions_by_identity[scored.task, scored.id].append(Version(scored.position, headline))
    articles = [in_order(versions)[-1].content for versions in versions_by_identity.values()]
    return LatestArticles(articles, shared_ids.replaced)
