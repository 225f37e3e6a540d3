"""A series as the monitor keeps it, with the recent scores and the last alert that its metrics show."""

import msgspec
import numpy as np

from subtone_schemas.alerts import DriftAlert
from subtone_workers.core.drift.detector import Sensitivity
from subtone_workers.core.drift.series import Point, Series
from subtone_workers.core.drift.summary import Summary

RECENT_ARTICLES = 200
_SCORE_STEPS = 10_000
_PACKED_SCORE = np.dtype("<u2")


class Watched(msgspec.Struct):
    series: Series
    count: int = 0
    recent: bytes = b""
    """The latest scores, packed as whole numbers of ten-thousandths."""
    alert: DriftAlert | None = None
    alerted_at: int = 0

    def add(
        self, outlet: str, points: list[Point], bucket_seconds: int, second: int, sensitivity: Sensitivity
    ) -> list[DriftAlert]:
        points.sort(key=lambda point: (point.time, point.id))
        self.count += len(points)
        self._keep_recent(points[-RECENT_ARTICLES:])
        alerts = self.series.add(outlet, points, bucket_seconds, sensitivity)
        if alerts:
            self.alert = alerts[-1]
            self.alerted_at = second
        return alerts

    def summary(self) -> Summary:
        """Summarize the recent scores."""
        return Summary.of(np.frombuffer(self.recent, _PACKED_SCORE) / _SCORE_STEPS)

    def _keep_recent(self, points: list[Point]) -> None:
        steps = [round(point.score * _SCORE_STEPS) for point in points]
        packed = self.recent + np.array(steps, _PACKED_SCORE).tobytes()
        self.recent = packed[-RECENT_ARTICLES * _PACKED_SCORE.itemsize :]
