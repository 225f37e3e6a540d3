"""P@N, average precision and nDCG of a ranking of authors."""

from collections.abc import Mapping, Sequence

import numpy as np


def measure_ranking(ranked: Sequence[str], truth: Mapping[str, int], size: int) -> tuple[float, float, float]:
    """`truth` counts each author's articles on the topic. Those tied with the last of its top `size` are in that top.

    Each figure is a share of what the true ranking gets. The paper divides by what was returned, which flatters a poor
    ranking.
    """
    counts = np.sort(list(truth.values()))[::-1]
    best, found = counts[:size], np.array([truth.get(name, 0) for name in ranked[:size]])
    hits = found >= best[-1]
    precisions = hits.cumsum() / np.arange(1, len(hits) + 1)

    def discounted(of: np.ndarray) -> float:
        # The paper's gains step down from 92 for places 1 and 2 to 8 for places 49 and 50, and are 1 after that.
        places = (counts > of[:, None]).sum(axis=1)
        gains = np.where(places < 50, 92 - 3.5 * (places // 2), 1) * (of > 0)
        return float((gains / np.log2(np.maximum(2, np.arange(1, len(of) + 1)))).sum())

    return hits.sum() / len(best), float(precisions[hits].sum()) / len(best), discounted(found) / discounted(best)
