"""One outlet's scores for one label over time, and the alerts that they raise."""

import hashlib
from collections.abc import Iterable
from itertools import groupby

import msgspec
import numpy as np

from subtone_schemas.alerts import DriftAlert
from subtone_workers.core.decoding.dates import format_seconds
from subtone_workers.core.drift.detector import Detector, Sensitivity, Shift
from subtone_workers.core.drift.summary import round_score

_MODELS_KEPT = 3
_USE_DECAY = 0.99
"""For each later article."""
_EXAMPLES = 5
_EXAMPLE_DAYS = 5


class Point(msgspec.Struct, array_like=True, gc=False):
    """One article's score for one label."""

    time: int
    id: str
    score: float
    model: str


class Series(msgspec.Struct):
    task: str
    label: str
    detectors: dict[str, Detector] = {}
    """A baseline for each model. During a roll-out two label the same day, and an edit may bring a third."""
    recent_use: dict[str, float] = {}
    """A decaying count of each model's articles."""
    extremes: list[Point] = []
    """The lowest and highest point of each recent day, from which an alert takes its examples."""

    def add(
        self, outlet: str, points: Iterable[Point], bucket_seconds: int, sensitivity: Sensitivity
    ) -> list[DriftAlert]:
        """Take the points of whole buckets, all later than any before them, in any order."""
        ordered = sorted(points, key=lambda point: (point.time // bucket_seconds, point.model, point.time, point.id))
        alerts = []
        for (_, model), day in groupby(ordered, lambda point: (point.time // bucket_seconds, point.model)):
            alert = self._add_day(outlet, model, list(day), sensitivity)
            if alert:
                alerts.append(alert)
        return alerts

    def _add_day(self, outlet: str, model: str, day: list[Point], sensitivity: Sensitivity) -> DriftAlert | None:
        times = np.array([point.time for point in day])
        scores = np.array([point.score for point in day])
        shift = self._detector_for(model, len(day)).update(times, scores, sensitivity)
        alert = None
        if shift:
            alert = self._alert(outlet, model, shift, [*self.extremes, *day])
        lowest = day[scores.argmin()]
        highest = day[scores.argmax()]
        self.extremes = [*self.extremes, lowest, highest][-2 * _EXAMPLE_DAYS :]
        return alert

    def _detector_for(self, model: str, articles: int) -> Detector:
        """Return the model's detector, and count its use. A new model takes the place of the least used."""
        self.recent_use = {name: use * _USE_DECAY**articles for name, use in self.recent_use.items()}
        if model not in self.detectors:
            if len(self.detectors) == _MODELS_KEPT:
                self._forget_least_used_model()
            self.detectors[model] = Detector()
        self.recent_use[model] = self.recent_use.get(model, 0) + articles
        return self.detectors[model]

    def _forget_least_used_model(self) -> None:
        model = min(self.recent_use, key=lambda name: self.recent_use[name])
        del self.detectors[model]
        del self.recent_use[model]

    def _alert(self, outlet: str, model: str, shift: Shift, recent: list[Point]) -> DriftAlert:
        identity = msgspec.json.encode([outlet.casefold(), self.task, self.label, model, shift.at])
        return DriftAlert(
            id=hashlib.blake2b(identity, digest_size=8).hexdigest(),
            outlet=outlet,
            task=self.task,
            label=self.label,
            model=model,
            at=format_seconds(shift.at),
            onset=format_seconds(shift.onset),
            direction="up" if shift.size > 0 else "down",
            size=round(abs(shift.size), 2),
            before=round_score(shift.before),
            after=round_score(shift.after),
            examples=_example_ids(recent, model, shift),
        )


def _example_ids(points: list[Point], model: str, shift: Shift) -> list[str]:
    """Return the articles since the onset that lie furthest in the shift's direction."""
    scores = {}
    for point in points:
        if point.model == model and shift.onset <= point.time <= shift.at:
            scores[point.id] = point.score
    ranked = sorted(scores, key=lambda article_id: scores[article_id], reverse=shift.size > 0)
    return ranked[:_EXAMPLES]
