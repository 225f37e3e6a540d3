"""The summary statistics of an outlet's scores."""

import msgspec
import numpy as np

from subtone_workers.core.drift.moments import Floats

_MIDDLE_SCORE = 0.5
_DECIMALS = 4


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
        return cls(
            count=len(scores),
            mean=round_score(scores.mean()),
            median=round_score(np.median(scores)),
            spread=round_score(spread),
            above=round_score((scores > _MIDDLE_SCORE).mean()),
            below=round_score((scores < _MIDDLE_SCORE).mean()),
        )


def round_score(score: float | np.floating) -> float:
    """Round a score, or a statistic of scores, to the precision at which they are published."""
    return round(float(score), _DECIMALS)
