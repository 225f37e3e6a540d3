import numpy as np
import pytest

from subtone_training.evaluation.ranking_metrics import measure_ranking


def test_ranking_metrics_by_hand():
    truth = {"a": 9, "b": 5, "c": 3, "d": 1}
    assert measure_ranking(list("abc"), truth, 3) == pytest.approx((1, 1, 1))
    precision, average, ndcg = measure_ranking(list("xad"), truth, 3)
    assert (precision, average) == pytest.approx((1 / 3, 1 / 2 / 3))
    assert ndcg == pytest.approx((92 + 88.5 / np.log2(3)) / (92 + 92 + 88.5 / np.log2(3)))
    assert measure_ranking([], truth, 3) == (0, 0, 0)
