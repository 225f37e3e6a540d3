"""One outlet's scores for one label over time. The monitor and the report both compute with this."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby

import msgspec
import numpy as np

from subtone_schemas.alerts import DriftAlert
from subtone_workers.core.decoding.dates import format_seconds
from subtone_workers.core.drift.detector import Detector, Floats, Shift

_MODELS_KEPT = 3
_EXAMPLES = 5
_EXAMPLE_DAYS = 5


class Point(msgspec.Struct, array_like=True, gc=False):
    time: int
    id: str
    score: float
    model: str


class Summary(msgspec.Struct):
    """`spread` is the standard deviation, and `above` and `below` are the shares on each side of 0.5."""

    count: int
    mean: float
    median: float
    spread: float
    above: float
    below: float

    @classmethod
    def of(cls, scores: Floats) -> "Summary":
        spread = scores.std(ddof=1) if len(scores) > 1 else 0
        figures = (scores.mean(), np.median(scores), spread, (scores > 0.5).mean(), (scores < 0.5).mean())
        return cls(len(scores), *(round(float(figure), 4) for figure in figures))


class Series(msgspec.Struct):
    task: str
    label: str
    detectors: dict[str, Detector] = {}
    """A baseline for each model. During a roll-out two label the same day, and an edit may bring a third."""
    recent_use: dict[str, float] = {}
    extremes: list[Point] = []

    def add(self, outlet: str, points: Iterable[Point], bucket_seconds: int) -> Iterator[DriftAlert]:
        """Take the points of whole buckets, all later than any before them, in any order."""
        ordered = sorted(points, key=lambda each: (each.time // bucket_seconds, each.model, each.time, each.id))
        for (_, model), group in groupby(ordered, lambda each: (each.time // bucket_seconds, each.model)):
            day = list(group)
            detector = self._detector_for(model, len(day))
            times, scores = np.array([each.time for each in day]), np.array([each.score for each in day])
            if shift := detector.update(times, scores):
                yield self._alert(outlet, model, shift, [*self.extremes, *day])
            self.extremes = [*self.extremes, day[scores.argmin()], day[scores.argmax()]][-2 * _EXAMPLE_DAYS :]

    def _detector_for(self, model: str, articles: int) -> Detector:
        self.recent_use = {name: use * 0.99**articles for name, use in self.recent_use.items()}
        if model not in self.detectors and len(self.detectors) == _MODELS_KEPT:
            idlest = min(self.recent_use, key=self.recent_use.__getitem__)
            del self.detectors[idlest], self.recent_use[idlest]
        self.recent_use[model] = self.recent_use.get(model, 0) + articles
        return self.detectors.get(model) or self.detectors.setdefault(model, Detector())

    def _alert(self, outlet: str, model: str, shift: Shift, recent: list[Point]) -> DriftAlert:
        since = {each.id: each.score for each in recent if shift.onset <= each.time <= shift.at and each.model == model}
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
            before=round(shift.before, 4),
            after=round(shift.after, 4),
            examples=sorted(since, key=since.__getitem__, reverse=shift.size > 0)[:_EXAMPLES],
        )
