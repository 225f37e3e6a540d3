import numpy as np

from subtone_training.recipes.cascade.handoff import NEVER_SURE, choose_handoff
from subtone_workers.core.runners.cascade.decisions import Thresholds

THRESHOLDS = Thresholds(("yes", "no"), best_label=0.5)


def scores_for_yes(chances):
    return np.column_stack([chances, 1 - np.asarray(chances)])


def test_the_teacher_gets_the_least_share_that_keeps_its_quality():
    student = np.linspace(0.5, 1, 1001)[1:]
    # The student is wrong on the hundred texts that it is least sure of, and the tolerance is three in a thousand.
    teacher = np.where(np.arange(1000) < 100, 0.0, 1.0)
    handoff = choose_handoff(scores_for_yes(student), scores_for_yes(teacher), THRESHOLDS)
    assert handoff.teacher_share == 0.098
    assert handoff.min_certainty == student[98]


def test_disagreement_where_the_teacher_is_unsure_costs_nothing():
    handoff = choose_handoff(scores_for_yes([0.9] * 1000), scores_for_yes([0.499] * 1000), THRESHOLDS)
    assert handoff.teacher_share == 0


def test_a_few_texts_without_a_mistake_prove_nothing():
    scores = scores_for_yes([0.99] * 50)
    assert choose_handoff(scores, scores, THRESHOLDS).min_certainty == NEVER_SURE
