import numpy as np
import pytest

from subtone_schemas.errors import SettingsMismatchError
from subtone_schemas.manifest import AbstentionRules, Manifest
from subtone_schemas.tasks import TaskSettings
from subtone_workers.core.runners.cascade.decisions import Thresholds, needs_teacher, results_of, thresholds_of

LABELS = ("billing", "login", "refund")
MANIFEST = Manifest(
    task="queue", kind="text", labels=LABELS, recipe="cascade", abstention=AbstentionRules(0.5), min_certainty=0.7
)


def test_the_best_label_is_given_from_its_own_threshold():
    scores = np.array([[0.6, 0.3, 0.1], [0.4, 0.3, 0.3], [0.1, 0.3, 0.6]])
    results = results_of(scores, Thresholds(LABELS, best_label=0.5, by_label={"refund": 0.7}), "v1")
    assert [(result.label, result.abstained) for result in results] == [
        ("billing", None),
        (None, "uncertain"),
        (None, "uncertain"),
    ]
    assert results[1].scores == {"billing": 0.4, "login": 0.3, "refund": 0.3}


def test_several_labels_are_listed_from_the_highest_down():
    scores = np.array([[0.6, 0.1, 0.9], [0.3, 0.25, 0.0], [0.1, 0.1, 0.1], [0.6, 0.9, 0.0]])
    thresholds = Thresholds(LABELS, best_label=0.2, further_labels=0.5, by_label={"login": 0.95})
    results = results_of(scores, thresholds, "v1")
    assert [result.labels for result in results] == [["refund", "billing"], ["billing"], [], ["billing"]]
    assert [result.label for result in results] == ["refund", "billing", None, "billing"]
    assert results[2].abstained == "uncertain"


def test_of_many_labels_a_result_holds_the_highest_scores_and_every_chosen_one():
    labels = [f"tag{number}" for number in range(2000)]
    scores = np.zeros((2, 2000))
    scores[0, 1000:1008] = np.linspace(0.6, 0.95, 8).round(2)
    scores[1, 7] = 0.9
    many, one = results_of(scores, Thresholds(labels, best_label=0.5, further_labels=0.5), "v1")
    assert many.labels == labels[1007:999:-1]
    assert set(many.scores) == set(many.labels)
    assert list(one.scores) == ["tag7", "tag0", "tag1", "tag2", "tag3"]


def test_a_label_that_reaches_its_own_threshold_wins_over_a_higher_score():
    scores = np.array([[0.7, 0.1, 0.2], [0.8, 0.1, 0.1], [0.4, 0.35, 0.25], [0.45, 0.1, 0.45], [0.45, 0.29, 0.1]])
    results = results_of(scores, Thresholds(LABELS, best_label=0.5, by_label={"refund": 0.2, "login": 0.3}), "v1")
    assert [result.label for result in results] == ["refund", "billing", "login", "refund", None]


def test_thresholds_name_labels_in_any_case():
    assert thresholds_of(MANIFEST, TaskSettings(thresholds={"Refund": 0.2})).by_label == {"refund": 0.2}


@pytest.mark.parametrize(
    ("names", "message"),
    [(["REFUNDS"], "did you mean refund"), (["zzz"], "its labels are billing, "), (["login", "Login"], "login twice")],
)
def test_a_threshold_for_no_one_label_is_refused(names, message):
    with pytest.raises(SettingsMismatchError, match=message):
        thresholds_of(MANIFEST, TaskSettings(thresholds=dict.fromkeys(names, 0.5)))


def test_a_student_hands_on_what_it_doubts_and_what_the_settings_would_change():
    scores = np.array([[0.6, 0.3, 0.1], [0.8, 0, 0.2], [0.1, 0.9, 0], [0.9, 0.1, 0]])

    def handed_on(**settings):
        return needs_teacher(scores, MANIFEST, thresholds_of(MANIFEST, TaskSettings(**settings))).tolist()

    assert handed_on() == [True, False, False, False]
    assert handed_on(thresholds={"refund": 0.2, "login": 0.95}) == [True, True, True, False]


def test_a_label_that_wins_by_its_own_threshold_shows_its_score_among_many():
    scores = np.array([[0.15] * 6 + [0.06] + [0.01] * 4])
    (result,) = results_of(scores, Thresholds(list("abcdefghijk"), 0, by_label={"g": 0.05}), "v")
    assert (result.label, result.scores["g"]) == ("g", 0.06)
