import numpy as np

from subtone_workers.core.runners.cascade.decisions import Thresholds, results_of

LABELS = ("billing", "login", "refund")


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
