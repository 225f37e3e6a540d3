"""Lays out an outlet's scores over time. Positions are percentages of the chart, from its top left."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from subtone_workers.core.decoding.dates import format_seconds, read_seconds
from subtone_workers.tools.report.figures import Entry, interval

_MOST_DOTS = 400
_MOST_STEPS = 48
_ARTICLES_A_STEP = 20
_TICKS = 5
_STRAY_GAP = 365 * 86_400


@dataclass(frozen=True)
class Timeline:
    dots: list[tuple[float, float]]
    steps: list[tuple[float, float, float, float]]
    """The place, mean, and upper and lower bound of each run of articles."""
    alerts: list[tuple[float, float]]
    model_changes: list[tuple[float, str]]
    ticks: list[str]


def timeline(entry: Entry) -> Timeline | None:
    dated = [(each.scored.time, each.scored.model) for each in entry.articles if each.scored.time]
    if not dated or dated[0][0] == dated[-1][0]:
        return None
    times, scores = np.array([time for time, _ in dated]), entry.scores[entry.row.undated :]
    # One article that is dated years too early would squeeze the rest into a corner.
    start, end = int(times[len(times) // 100]), int(times[-1])
    start = start if start - times[0] > _STRAY_GAP and start < end else int(times[0])

    def across(time: float | None) -> float:
        return round(max(0, 100 * (float(time or 0) - start) / (end - start)), 2)

    def down(score: float) -> float:
        return round(100 - 100 * float(score), 1)

    steps = []
    for run in np.array_split(np.arange(len(times)), np.clip(len(times) // _ARTICLES_A_STEP, 1, _MOST_STEPS)):
        mean, (low, high) = scores[run].mean(), interval(scores[run], run.tolist())
        steps.append(
            (across(np.median(times[run])), down(mean), down(high or mean), down(mean if low is None else low))
        )
    # Two models take turns during a roll-out, so each run counts for the one that has most of it.
    models = np.array([model for _, model in dated])
    runs = np.array_split(np.arange(len(times)), np.clip(len(times) // 5, 1, 200))
    leading = [(run, str(np.sort(models[run])[len(run) // 2])) for run in runs]
    changes = [
        (across(times[np.r_[before, run][models[np.r_[before, run]] == new][0]]), new)
        for (before, old), (run, new) in pairwise(leading)
        if new != old
    ]
    shown = slice(None, None, 1 + len(times) // _MOST_DOTS)
    precision = 10 if end - start > _TICKS * 86_400 else 16
    return Timeline(
        [(across(time), down(score)) for time, score in zip(times[shown], scores[shown], strict=True)],
        steps,
        [(across(read_seconds(alert.onset)), across(read_seconds(alert.at))) for alert in entry.alerts],
        changes,
        [format_seconds(int(time))[:precision].replace("T", " ") for time in np.linspace(start, end, _TICKS)],
    )
