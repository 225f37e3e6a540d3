import numpy as np

from subtone_schemas.events import Question
from subtone_training.data.dataset import Dataset
from subtone_training.release.gate.on_rebuild import judge


def scores(targets, skill, seed, overconfidence=1):
    evidence = np.random.default_rng(seed).normal(skill * (targets - 0.5))
    chance = 1 / (1 + np.exp(-skill * evidence * overconfidence))
    return np.stack([1 - chance, chance], axis=1)


def objections(size, *, skill=2.5, live=2.0, baseline=1.5, overconfidence=1, cost=1.0, seed=0):
    targets = np.arange(size) % 2
    data = Dataset([Question()] * size, targets, ("a", "b"))
    candidate_scores = scores(targets, skill, seed, overconfidence)
    baseline_scores = scores(targets, baseline, seed + 100)
    live_scores = scores(targets, live, seed + 200)
    verdict = judge(data, candidate_scores, baseline_scores, live_scores, cost)
    return " ".join(verdict.objections)


def test_the_gate_passes_a_better_model_and_names_each_fault():
    assert not objections(1000)
    assert "worse than the live model" in objections(1000, live=3.2)
    assert "worse than the linear baseline" in objections(1000, baseline=3.2)
    assert "not calibrated" in objections(1000, overconfidence=30)
    assert "too slow" in objections(1000, cost=2.5)


def test_a_worse_model_does_not_get_through_by_luck_on_a_small_archive():
    assert all(objections(40, skill=1.7, live=2.0, baseline=0.1, seed=seed) for seed in range(8))
