"""Writes the report as one HTML page, which runs no script and loads nothing."""

import heapq
from dataclasses import dataclass
from itertools import groupby

import jinja2
import numpy as np

from subtone_workers.tools.report.figures import Entry, Headline, Report
from subtone_workers.tools.report.timeline import timeline

_MOST_ROWS = 100
_MOST_CARDS = 30
_MOST_ALERTS = 50
_FEWEST_TO_RANK = 10
_BINS = 20
_EXAMPLES = 3


@dataclass(frozen=True)
class Section:
    task: str
    label: str
    outlets: int
    ranked: list[Entry]
    cards: list[tuple[int, Entry]]
    """The outlets that are shown in full, each after the number in its anchor."""


def _section(task: str, label: str, entries: list[Entry], first_anchor: int) -> Section:
    by_interest = sorted(entries, key=lambda entry: (not entry.alerts, -entry.row.count))
    # The mean of a few articles would head the ranking by chance.
    worthy = [entry for entry in by_interest if entry.row.count >= _FEWEST_TO_RANK] or by_interest
    shown = {entry.row.outlet for entry in worthy[:_MOST_ROWS]}
    cards = list(enumerate(worthy[:_MOST_CARDS], first_anchor))
    ranked = [entry for entry in entries if entry.row.outlet in shown]
    return Section(task, label, len(entries), ranked, cards)


def _bars(entry: Entry) -> list[int]:
    counts = np.histogram(entry.scores, _BINS, (0, 1))[0]
    return [int(height) for height in np.ceil(100 * counts / counts.max())]


def _examples(entry: Entry) -> dict[str, list[Headline]]:
    def score(article: Headline) -> float:
        return article.scored.scores[entry.row.label]

    found = {
        "Highest": heapq.nlargest(_EXAMPLES, entry.articles, score),
        "Lowest": heapq.nsmallest(_EXAMPLES, entry.articles, score),
    }
    if not entry.alerts:
        return found
    ids = entry.alerts[-1].examples[:_EXAMPLES]
    behind = sorted((each for each in entry.articles if each.scored.id in ids), key=lambda a: ids.index(a.scored.id))
    return {"Behind the last alert": behind} | found


def as_html(report: Report) -> bytes:
    grouped = groupby(report.entries, lambda entry: (entry.row.task, entry.row.label))
    sections = [_section(*key, list(entries), number * _MOST_CARDS) for number, (key, entries) in enumerate(grouped)]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals |= {"timeline": timeline, "bars": _bars, "examples": _examples}
    pages.filters |= {"figure": "{:.2f}".format, "share": "{:.0%}".format, "thousands": "{:,}".format}
    rows, alerts = [entry.row for entry in report.entries], report.alerts
    page = pages.get_template("page.html").render(
        sections=sections,
        anchors={(s.task, s.label, entry.row.outlet): number for s in sections for number, entry in s.cards},
        alerts=alerts[::-1][:_MOST_ALERTS],
        alert_count=len(alerts),
        outlets=len({row.outlet for row in rows}),
        articles=len({article.scored.id for entry in report.entries for article in entry.articles}),
        dates=sorted(date[:10] for row in rows for date in (row.first, row.last) if date),
        left_out=report.left_out,
        fewest=_FEWEST_TO_RANK,
    )
    return page.encode()
