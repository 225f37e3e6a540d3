"""Writes the report as one HTML page, which runs no script and loads nothing."""

import heapq
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import jinja2
import numpy as np

from subtone_workers.core.drift.grouping import Grouping
from subtone_workers.tools.report.articles import Headline
from subtone_workers.tools.report.figures import Entry, Report
from subtone_workers.tools.report.timeline import timeline

_MOST_ROWS = 100
_MOST_CARDS = 30
_MOST_ALERTS = 50
_FEWEST_TO_RANK = 10
_HISTOGRAM_BINS = 20
_EXAMPLES = 3
_DATE_LENGTH = len("2020-01-31")


class Card(NamedTuple):
    """An outlet that is shown in full. Links point to its `anchor`."""

    anchor: int
    entry: Entry


@dataclass(frozen=True)
class Section:
    """The part of the page for one label."""

    task: str
    label: str
    outlet_count: int
    ranked: list[Entry]
    cards: list[Card]


class Wording(NamedTuple):
    """What the page calls things."""

    title: str
    event: str
    group: str
    group_heading: str


def as_html(report: Report) -> bytes:
    sections = _sections(report)
    alerts = report.alerts
    newest_alerts = alerts[::-1][:_MOST_ALERTS]
    page = _template().render(
        words=_wording(report.grouping),
        sections=sections,
        anchors=_anchors(sections),
        alerts=newest_alerts,
        alert_count=len(alerts),
        outlet_count=len({entry.row.outlet for entry in report.entries}),
        article_count=_count_articles(report),
        dates=_first_and_last_dates(report),
        left_out=report.left_out,
        tasks_with_many_labels=report.tasks_with_many_labels,
        fewest_to_rank=_FEWEST_TO_RANK,
    )
    return page.encode()


def _wording(grouping: Grouping) -> Wording:
    if grouping.is_of_articles:
        return Wording("Outlet report", "article", "outlet", "Outlet")
    event = grouping.kind.removesuffix("s")
    title = f"{event.capitalize()} report"
    if grouping.by:
        title += f" by {grouping.by}"
    return Wording(title, event, "group", grouping.by or "Group")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"timeline": timeline, "histogram": _histogram, "examples": _examples}
    environment.filters |= {
        "figure": "{:.2f}".format,
        "percent": "{:.0%}".format,
        "thousands": "{:,}".format,
        "date": _date,
    }
    return environment.get_template("page.html")


def _sections(report: Report) -> list[Section]:
    sections: list[Section] = []
    for (task, label), entries in groupby(report.entries, lambda entry: (entry.row.task, entry.row.label)):
        first_anchor = len(sections) * _MOST_CARDS
        sections.append(_section(task, label, list(entries), first_anchor))
    return sections


def _section(task: str, label: str, entries: list[Entry], first_anchor: int) -> Section:
    # The mean of a few articles would head the ranking by chance.
    eligible = [entry for entry in entries if entry.row.count >= _FEWEST_TO_RANK]
    if not eligible:
        eligible = entries
    alerted_and_largest_first = sorted(eligible, key=lambda entry: (not entry.alerts, -entry.row.count))
    ranked_outlets = {entry.row.outlet for entry in alerted_and_largest_first[:_MOST_ROWS]}
    ranked = [entry for entry in entries if entry.row.outlet in ranked_outlets]
    cards = []
    for anchor, entry in enumerate(alerted_and_largest_first[:_MOST_CARDS], first_anchor):
        cards.append(Card(anchor, entry))
    return Section(task, label, len(entries), ranked, cards)


def _anchors(sections: list[Section]) -> dict[tuple[str, str, str], int]:
    """Return each card's anchor, by task, label and outlet."""
    anchors = {}
    for section in sections:
        for card in section.cards:
            anchors[section.task, section.label, card.entry.row.outlet] = card.anchor
    return anchors


def _count_articles(report: Report) -> int:
    ids: set[str] = set()
    for entry in report.entries:
        ids.update(article.scored.id for article in entry.articles)
    return len(ids)


def _first_and_last_dates(report: Report) -> list[str]:
    """Return the dates on which the rows begin and end, in order."""
    dates = []
    for entry in report.entries:
        if entry.row.first and entry.row.last:
            dates += [_date(entry.row.first), _date(entry.row.last)]
    return sorted(dates)


def _date(timestamp: str) -> str:
    return timestamp[:_DATE_LENGTH]


def _histogram(entry: Entry) -> list[int]:
    """Return the height of each bar, as a percentage of the highest."""
    counts, _ = np.histogram(entry.scores, _HISTOGRAM_BINS, (0, 1))
    heights = np.ceil(100 * counts / counts.max())
    return list(map(int, heights))


def _examples(entry: Entry) -> dict[str, list[Headline]]:
    """Return the articles that a card lists, by heading."""

    def score(article: Headline) -> float:
        return article.scored.scores[entry.row.label]

    examples = {}
    if entry.alerts:
        ids = entry.alerts[-1].examples[:_EXAMPLES]
        by_id = {article.scored.id: article for article in entry.articles}
        examples["Behind the last alert"] = [by_id[article_id] for article_id in ids]
    examples["Highest"] = heapq.nlargest(_EXAMPLES, entry.articles, score)
    examples["Lowest"] = heapq.nsmallest(_EXAMPLES, entry.articles, score)
    return examples
