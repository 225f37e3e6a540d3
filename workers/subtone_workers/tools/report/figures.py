"""Computes the outlet report from labeled events."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.command_settings import DriftSettings
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.core.decoding.dates import format_seconds
from subtone_workers.core.drift.buckets import bucket_seconds
from subtone_workers.core.drift.detector import Sensitivity
from subtone_workers.core.drift.grouping import ARTICLES, Grouping
from subtone_workers.core.drift.moments import Floats
from subtone_workers.core.drift.outlet_names import OutletNames
from subtone_workers.core.drift.series import Point, Series
from subtone_workers.core.drift.shortlist import Shortlist
from subtone_workers.core.drift.summary import Summary
from subtone_workers.tools.report.articles import Headline, LatestArticles, latest_articles
from subtone_workers.tools.report.interval import confidence_interval


class Row(Summary, kw_only=True):
    """An outlet's scores for one label. `low` and `high` bound the mean, at 95%."""

    outlet: str
    task: str
    label: str
    low: float | None = None
    high: float | None = None
    undated: int
    first: str | None = None
    last: str | None = None
    models: list[str]
    alerts: int


@dataclass(frozen=True)
class Entry:
    """A row of the report, with the articles and alerts behind it."""

    row: Row
    articles: list[Headline]
    """In order of publication, with the undated ones first."""
    scores: Floats
    """One for each article."""
    alerts: list[DriftAlert]


@dataclass(frozen=True)
class Report:
    entries: list[Entry]
    """By task and label, and then from the highest mean to the lowest."""
    left_out: Mapping[str, int]
    """How many results do not count, by reason."""
    tasks_with_many_labels: Sequence[str]
    """Only their commonest labels have entries."""
    grouping: Grouping

    @property
    def alerts(self) -> list[DriftAlert]:
        alerts: list[DriftAlert] = []
        for entry in self.entries:
            alerts += map(self.grouping.described, entry.alerts)
        return sorted(alerts, key=lambda alert: alert.at)


def build_report(
    events: Iterable[LabeledEvent],
    settings: DriftSettings,
    tasks: Sequence[str],
    now: float,
    grouping: Grouping = ARTICLES,
) -> Report:
    """Report on one kind: on these of its tasks, or on all if none is given."""
    latest = latest_articles(events, grouping, OutletNames(settings.aliases, grouping), tasks, now)
    articles_by_task = defaultdict(list)
    for article in latest.articles:
        if article.outlet and article.scored.scores:
            articles_by_task[article.scored.task].append(article)

    spellings = _commonest_spellings(latest.articles)
    entries = []
    tasks_with_many_labels = []
    for task, articles in sorted(articles_by_task.items()):
        shortlist = _shortlist_of(articles)
        entries += _entries_of_task(articles, shortlist, spellings, bucket_seconds(settings))
        if shortlist.has_many_labels:
            tasks_with_many_labels.append(task)
    entries.sort(key=lambda entry: (entry.row.task, entry.row.label, -entry.row.mean, entry.row.outlet))
    return Report(entries, _count_left_out(latest), tasks_with_many_labels, grouping)


def _shortlist_of(articles: list[Headline]) -> Shortlist:
    """All outlets get the same labels, so that they can be ranked."""
    by_model = sorted((article.scored for article in articles), key=lambda scored: scored.model)
    shortlist = Shortlist()
    shortlist.observe(by_model)
    shortlist.follow_commonest(by_model)
    return shortlist


def _entries_of_task(
    articles: list[Headline], shortlist: Shortlist, spellings: Mapping[str, str], day_seconds: int
) -> list[Entry]:
    sensitivity = max(shortlist.sensitivity(article.scored) for article in articles)
    articles_by_series = defaultdict(list)
    for article in articles:
        followed = article.with_scores(shortlist.followed_scores(article.scored))
        for label in followed.scored.scores:
            articles_by_series[article.outlet.casefold(), label].append(followed)
    entries = []
    for (outlet_key, label), series_articles in articles_by_series.items():
        entries.append(_build_entry(spellings[outlet_key], label, series_articles, day_seconds, sensitivity))
    return entries


def _commonest_spellings(articles: list[Headline]) -> dict[str, str]:
    """Return each outlet's commonest spelling, by its folded name."""
    counts = Counter(article.outlet for article in articles)
    rarest_first = sorted(counts, key=lambda spelling: (counts[spelling], spelling))
    return {spelling.casefold(): spelling for spelling in rarest_first}


def _count_left_out(latest: LatestArticles) -> Counter[str]:
    left_out = Counter[str]()
    if latest.replaced:
        left_out["same_id"] = latest.replaced
    for article in latest.articles:
        if not article.scored.scores:
            left_out["abstained"] += 1
        elif not article.outlet:
            left_out["no_outlet"] += 1
    return left_out


def _build_entry(
    outlet: str, label: str, articles: list[Headline], day_seconds: int, sensitivity: Sensitivity
) -> Entry:
    task = articles[0].scored.task
    articles.sort(key=lambda article: (article.scored.time or 0, article.scored.id))
    scores = np.array([article.scored.scores[label] for article in articles])
    points = _dated_points(articles, label)
    alerts = Series(task, label).add(outlet, points, day_seconds, sensitivity)
    models = dict.fromkeys(article.scored.model for article in articles)
    row = Row(
        **msgspec.structs.asdict(Summary.of(scores)),
        outlet=outlet,
        task=task,
        label=label,
        undated=len(articles) - len(points),
        models=list(models),
        alerts=len(alerts),
    )
    if points:
        row.first = format_seconds(points[0].time)
        row.last = format_seconds(points[-1].time)
    interval = confidence_interval(scores, _day_clusters(articles, day_seconds))
    if interval:
        row.low = interval.low
        row.high = interval.high
    return Entry(row, articles, scores, alerts)


def _dated_points(articles: list[Headline], label: str) -> list[Point]:
    points = []
    for article in articles:
        scored = article.scored
        if scored.time:
            points.append(Point(scored.time, scored.id, scored.scores[label], scored.model))
    return points


def _day_clusters(articles: list[Headline], day_seconds: int) -> list[int]:
    """Return the number of each article's day. An undated one gets a negative number of its own."""
    clusters = []
    for number, article in enumerate(articles, 1):
        if article.scored.time:
            clusters.append(article.scored.time // day_seconds)
        else:
            clusters.append(-number)
    return clusters
