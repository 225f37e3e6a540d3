import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.evaluation.tagging import measure_tagging, quality, thresholds_for_precision, weaknesses
from subtone_workers.core.runners.cascade.decisions import Thresholds

LABELS = ("a", "b", "c")


def tagged(labels_by_text, is_multi_label=False):
    return TaggedTexts.of([""] * len(labels_by_text), labels_by_text, LABELS, is_multi_label)


def test_multi_label_figures_are_scikit_learns():
    draw = np.random.default_rng(0)
    truth = draw.random((200, 3)) < 0.3
    scores = (0.3 * truth + 0.7 * draw.random((200, 3))).round(2)
    data = tagged([np.array(LABELS)[row].tolist() for row in truth], is_multi_label=True)
    figures = measure_tagging(scores, Thresholds(LABELS, 0.5, 0.5), data)
    assert figures["micro_f1"] == pytest.approx(f1_score(truth, scores >= 0.5, average="micro"), abs=1e-4)
    assert figures["macro_f1"] == pytest.approx(f1_score(truth, scores >= 0.5, average="macro"), abs=1e-4)
    assert figures["auc"] == pytest.approx(roc_auc_score(truth, scores), abs=1e-4)


def test_the_interval_of_an_accuracy_is_the_binomial_one():
    truth = np.tile([True, False], (400, 1))
    predicted = np.where(np.arange(400)[:, None] < 320, truth, ~truth)
    assert quality(predicted, truth) == pytest.approx((0.8, 0.02), abs=2e-4)


def test_confusions_weak_labels_and_thresholds_follow_from_the_errors():
    data = tagged([["a"], ["a"], ["a"], ["b"], ["b"], ["b"]])
    scores = np.array([[0.9, 0.1, 0], [0.8, 0.2, 0], [0.6, 0.4, 0], [0.7, 0.3, 0], [0.55, 0.45, 0], [0.1, 0.9, 0]])
    assert weaknesses(scores, Thresholds(LABELS, 0), data) == [
        "Weakest labels, by F1: b 0.50 (of 3), a 0.75 (of 3)",
        "Commonest confusions: b as a (2)",
    ]
    assert thresholds_for_precision(scores, data, 0.9) == {
        "threshold": 0.8,
        "recall_at_threshold": 0.5,
        "threshold_a": 0.8,
        "threshold_b": 0.45,
    }


def test_a_threshold_goes_no_lower_than_the_last_right_label_and_few_examples_get_a_warning(caplog):
    data = tagged([["a"]] * 30 + [["b"]] * 29)
    scores = np.array([[0.9, 0.1, 0]] * 30 + [[0.2, 0.8, 0]] + [[0.1, 0.9, 0]] * 28)
    assert thresholds_for_precision(scores, data, 0.9)["threshold_a"] == 0.9
    assert caplog.messages == [
        "Showing a precision of 0.9 takes 30 examples of a label, so the thresholds are rough for: b"
    ]
