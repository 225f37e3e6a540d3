"""Lays out an outlet's scores over time. Positions are percentages of the chart, from its top left."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.alerts import DriftAlert
from subtone_workers.core.decoding.dates import format_seconds, read_seconds
from subtone_workers.core.drift.moments import Floats
from subtone_workers.tools.report.figures import Entry
from subtone_workers.tools.report.interval import Interval, confidence_interval

Ints = NDArray[np.int64]

_MOST_DOTS = 400
_ARTICLES_A_STEP = 20
_MOST_STEPS = 48
_ARTICLES_A_MODEL_RUN = 5
_MOST_MODEL_RUNS = 200
_TICKS = 5
_DAY = 86_400
_OUTLIER_GAP = 365 * _DAY


class Dot(NamedTuple):
    """One article."""

    x: float
    y: float


class Step(NamedTuple):
    """The mean of a run of articles, with the top and bottom of its confidence band."""

    x: float
    y: float
    top: float
    bottom: float


class AlertSpan(NamedTuple):
    onset_x: float
    detected_x: float


class ModelChange(NamedTuple):
    x: float
    model: str


@dataclass(frozen=True)
class Timeline:
    dots: list[Dot]
    steps: list[Step]
    alerts: list[AlertSpan]
    model_changes: list[ModelChange]
    ticks: list[str]


@dataclass(frozen=True)
class _TimeAxis:
    start: int
    end: int

    def x(self, time: float | np.floating | None) -> float:
        elapsed = float(time or 0) - self.start
        return round(max(0, 100 * elapsed / (self.end - self.start)), 2)

    def ticks(self) -> list[str]:
        length = len("2020-01-31 23:59")
        if self.end - self.start > _TICKS * _DAY:
            length = len("2020-01-31")
        ticks = []
        for time in np.linspace(self.start, self.end, _TICKS):
            timestamp = format_seconds(int(time))
            ticks.append(timestamp[:length].replace("T", " "))
        return ticks


def timeline(entry: Entry) -> Timeline | None:
    """Return the chart of an entry's dated articles, or None if they span no time."""
    dated = entry.articles[entry.row.undated :]
    if not dated or dated[0].scored.time == dated[-1].scored.time:
        return None
    times = np.array([article.scored.time for article in dated])
    models = np.array([article.scored.model for article in dated])
    scores = entry.scores[entry.row.undated :]
    axis = _time_axis(times)
    return Timeline(
        dots=_dots(axis, times, scores),
        steps=_steps(axis, times, scores),
        alerts=[_alert_span(axis, alert) for alert in entry.alerts],
        model_changes=_model_changes(axis, times, models),
        ticks=axis.ticks(),
    )


def _time_axis(times: Ints) -> _TimeAxis:
    first = int(times[0])
    last = int(times[-1])
    first_percentile = int(times[len(times) // 100])
    # One article that is dated years too early would squeeze the rest into a corner.
    if first + _OUTLIER_GAP < first_percentile < last:
        return _TimeAxis(first_percentile, last)
    return _TimeAxis(first, last)


def _y(score: float) -> float:
    return round(100 - 100 * float(score), 1)


def _split_into_runs(count: int, run_length: int, most_runs: int) -> list[Ints]:
    """Split the indices of `count` articles into runs of about equal length."""
    runs = np.clip(count // run_length, 1, most_runs)
    return np.array_split(np.arange(count), runs)


def _dots(axis: _TimeAxis, times: Ints, scores: Floats) -> list[Dot]:
    stride = 1 + len(times) // _MOST_DOTS
    dots = []
    for article in range(0, len(times), stride):
        dots.append(Dot(axis.x(times[article]), _y(scores[article])))
    return dots


def _steps(axis: _TimeAxis, times: Ints, scores: Floats) -> list[Step]:
    steps = []
    for run in _split_into_runs(len(times), _ARTICLES_A_STEP, _MOST_STEPS):
        mean = scores[run].mean()
        band = confidence_interval(scores[run], clusters=run.tolist())
        if band is None:
            band = Interval(mean, mean)
        steps.append(Step(x=axis.x(np.median(times[run])), y=_y(mean), top=_y(band.high), bottom=_y(band.low)))
    return steps


def _alert_span(axis: _TimeAxis, alert: DriftAlert) -> AlertSpan:
    return AlertSpan(onset_x=axis.x(read_seconds(alert.onset)), detected_x=axis.x(read_seconds(alert.at)))


def _model_changes(axis: _TimeAxis, times: Ints, models: NDArray[np.str_]) -> list[ModelChange]:
    # Two models take turns during a roll-out, so each run counts for the one that has most of it.
    runs = _split_into_runs(len(times), _ARTICLES_A_MODEL_RUN, _MOST_MODEL_RUNS)
    changes = []
    for previous_run, run in pairwise(runs):
        model = _majority_model(models[run])
        if model == _majority_model(models[previous_run]):
            continue
        both_runs = np.concatenate([previous_run, run])
        first_use = both_runs[models[both_runs] == model][0]
        changes.append(ModelChange(axis.x(times[first_use]), model))
    return changes


def _majority_model(models: NDArray[np.str_]) -> str:
    """Return the model of more than half of the articles, if there is one, since it then sorts into the middle."""
    return str(np.sort(models)[len(models) // 2])
