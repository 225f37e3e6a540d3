import pytest

from subtone_training.papers.baselines import BASELINES
from tests.support.texts import dataset
from tests.support.training import small_validator


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_learns(name):
    assert small_validator(dataset()).evaluate(name)["auc"] > 0.85
