"""P@N, average precision and nDCG of a ranking of authors."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]

# The paper's gains step down from 92 for places 1 and 2 to 8 for places 49 and 50, and are 1 after that.
_TOP_GAIN = 92
_GAIN_STEP = 3.5
_GRADED_PLACES = 50


class RankingFigures(NamedTuple):
    """Each is a share of what the true ranking gets.

    The paper divides by what was returned, which flatters a poor ranking.
    """

    precision: float
    average_precision: float
    ndcg: float


def measure_ranking(ranked: Sequence[str], truth: Mapping[str, int], size: int) -> RankingFigures:
    """Score the top `size` of a ranking.

    `truth` counts each author's articles on the topic. Those tied with the last of its top `size` are in that top.
    """
    true_counts = np.sort(list(truth.values()))[::-1]
    ideal = true_counts[:size]
    returned = np.array([truth.get(author, 0) for author in ranked[:size]])
    is_hit = returned >= ideal[-1]
    precision_at_place = is_hit.cumsum() / np.arange(1, len(is_hit) + 1)
    return RankingFigures(
        precision=is_hit.sum() / len(ideal),
        average_precision=float(precision_at_place[is_hit].sum()) / len(ideal),
        ndcg=_discounted_gain(returned, true_counts) / _discounted_gain(ideal, true_counts),
    )


def _discounted_gain(counts: Counts, true_counts: Counts) -> float:
    true_places = (true_counts > counts[:, None]).sum(axis=1)
    graded_gains = _TOP_GAIN - _GAIN_STEP * (true_places // 2)
    gains = np.where(true_places < _GRADED_PLACES, graded_gains, 1) * (counts > 0)
    discounts = np.log2(np.maximum(2, np.arange(1, len(counts) + 1)))
    return float((gains / discounts).sum())
