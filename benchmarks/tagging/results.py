"""What is measured of a contender on one case, and the folder that keeps it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks.tagging.cases import Case

OTHERS_REFUSED = 0.05


class Refusals(msgspec.Struct):
    """Shares of the off-topic texts and of the test texts."""

    at_common_threshold: float
    """Off-topic texts, at the threshold that refuses `OTHERS_REFUSED` of the test texts."""
    off_topic: float | None = None
    """At the contender's own threshold, if it has one."""
    others: float | None = None


class Serving(msgspec.Struct):
    quality: float
    cpu_seconds_per_text: float
    refusals: Refusals | None = None
    teacher_share: float | None = None
    megabytes: float | None = None


class Training(msgspec.Struct):
    seconds: float
    cpu_seconds: float
    megabytes: float


class Result(msgspec.Struct):
    training: Training
    serving: dict[str, Serving]
    """By effort for Subtone. A peer has one entry, under its own name."""
    note: str = ""


@dataclass(frozen=True)
class ResultsFolder:
    root: Path

    def work_folder(self, case: Case, contender: str) -> Path:
        """Holds the run's inputs, its model and its log."""
        return self.root / case.name / contender

    def read(self, case: Case, contender: str) -> Result | None:
        path = self._path(case, contender)
        if not path.exists():
            return None
        return msgspec.json.decode(path.read_bytes(), type=Result)

    def write(self, case: Case, contender: str, result: Result) -> None:
        path = self._path(case, contender)
        unfinished = path.with_suffix(".tmp")
        unfinished.write_bytes(msgspec.json.format(msgspec.json.encode(result)))
        unfinished.replace(path)

    def discard(self, case: Case, contender: str) -> None:
        self._path(case, contender).unlink(missing_ok=True)

    def _path(self, case: Case, contender: str) -> Path:
        return self.root / case.name / f"{contender}.json"


def refused_at_common_threshold(off_topic_scores: Sequence[float], other_scores: Sequence[float]) -> float:
    """Given each text's highest score. Equal scores stay together, so fewer of the others may be refused."""
    threshold = sorted(other_scores)[int(OTHERS_REFUSED * len(other_scores))]
    return bisect_left(sorted(off_topic_scores), threshold) / len(off_topic_scores)
