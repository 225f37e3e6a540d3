"""Computes the outlet report from labeled events."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.features import DriftSettings
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.dates import format_seconds
from subtone_workers.core.drift.detector import Floats
from subtone_workers.core.drift.points import Outlets, Scored, scored_of
from subtone_workers.core.drift.series import Point, Series, Summary
from subtone_workers.core.records.order import Version, in_order
from subtone_workers.core.text.names import shown_title

_FEWEST_DAYS_FOR_AN_INTERVAL = 5


class Row(Summary, kw_only=True):
    """An outlet's scores for one label. `low` and `high` bound the mean, at 95%."""

    outlet: str
    task: str
    label: str
    low: float | None
    high: float | None
    undated: int
    first: str | None
    last: str | None
    models: list[str]
    alerts: int


class Headline(msgspec.Struct, gc=False):
    """A scored article, with what a page shows of it."""

    scored: Scored
    outlet: str
    title: str | None
    url: str | None

    @property
    def shown_title(self) -> str:
        return shown_title(self.title or "") or self.scored.id


@dataclass(frozen=True)
class Entry:
    row: Row
    articles: list[Headline]
    scores: Floats
    alerts: list[DriftAlert]


@dataclass(frozen=True)
class Report:
    entries: list[Entry]
    """By task and label, and then from the highest mean to the lowest."""
    left_out: Mapping[str, int]

    @property
    def alerts(self) -> list[DriftAlert]:
        return sorted((alert for entry in self.entries for alert in entry.alerts), key=lambda alert: alert.at)


class _Versions:
    """Counts a file's different results that share an id. They may be edits, or articles that lost their own ids."""

    def __init__(self) -> None:
        self._identities: set[int] = set()
        self._versions: set[int] = set()

    def add(self, event: LabeledEvent, scored: Scored) -> None:
        identity = (scored.task, scored.id)
        content = (event.title, event.outlet, event.url, scored.time, *scored.scores.values())
        self._identities.add(hash(identity))
        self._versions.add(hash((identity, content)))

    @property
    def replaced(self) -> int:
        return len(self._versions) - len(self._identities)


def build_report(events: Iterable[LabeledEvent], settings: DriftSettings, tasks: Sequence[str], now: float) -> Report:
    outlets = Outlets(settings.aliases)
    by_identity: dict[tuple[str, str], list[Version[Headline]]] = collections.defaultdict(list)
    versions = _Versions()
    for event in events:
        for scored in scored_of(event, now):
            if tasks and scored.task not in tasks:
                continue
            if event.source is None:
                versions.add(event, scored)
            headline = Headline(scored, outlets.name(event.outlet), event.title, event.url)
            by_identity[scored.task, scored.id].append(Version(scored.position, headline))
    latest = {identity: in_order(each)[-1].content for identity, each in by_identity.items()}
    groups = collections.defaultdict(list)
    left_out = collections.Counter[str]()
    if versions.replaced:
        left_out["same_id"] = versions.replaced
    for article in latest.values():
        if not article.scored.scores or not article.outlet:
            left_out["no_outlet" if article.scored.scores else "abstained"] += 1
            continue
        for label in article.scored.scores:
            groups[article.outlet.casefold(), article.scored.task, label].append(article)
    spellings = collections.Counter(article.outlet for article in latest.values())
    commonest = {name.casefold(): name for name in sorted(spellings, key=lambda name: (spellings[name], name))}
    entries = [
        _entry(commonest[outlet], task, label, articles, 3600 * settings.bucket_hours)
        for (outlet, task, label), articles in groups.items()
    ]
    entries.sort(key=lambda each: (each.row.task, each.row.label, -each.row.mean, each.row.outlet))
    return Report(entries, left_out)


def _entry(outlet: str, task: str, label: str, articles: list[Headline], bucket_seconds: int) -> Entry:
    articles.sort(key=lambda each: (each.scored.time or 0, each.scored.id))
    scored = [each.scored for each in articles]
    scores = np.array([each.scores[label] for each in scored])
    points = [Point(each.time, each.id, each.scores[label], each.model) for each in scored if each.time]
    alerts = list(Series(task, label).add(outlet, points, bucket_seconds))
    days = [each.time // bucket_seconds if each.time else -1 - number for number, each in enumerate(scored)]
    low, high = interval(scores, days)
    row = Row(
        **msgspec.structs.asdict(Summary.of(scores)),
        outlet=outlet,
        task=task,
        label=label,
        low=low,
        high=high,
        undated=len(scored) - len(points),
        first=format_seconds(points[0].time) if points else None,
        last=format_seconds(points[-1].time) if points else None,
        models=list(dict.fromkeys(each.model for each in scored)),
        alerts=len(alerts),
    )
    return Entry(row, articles, scores, alerts)


def interval(scores: Floats, days: Sequence[int]) -> tuple[float, float] | tuple[None, None]:
    """Return a 95% interval for the mean, which allows for one day's articles being alike."""
    residuals = scores - scores.mean()
    by_day = np.bincount(np.unique(days, return_inverse=True)[1], residuals)
    if (count := len(by_day)) < _FEWEST_DAYS_FOR_AN_INTERVAL:
        return None, None
    error = np.sqrt(max(by_day @ by_day, residuals @ residuals) * count / (count - 1)) / len(scores)
    # Student's t, to within 1%.
    margin = (1.96 + 2.4 / (count - 2)) * error
    return round(float(max(0, scores.mean() - margin)), 4), round(float(min(1, scores.mean() + margin)), 4)
