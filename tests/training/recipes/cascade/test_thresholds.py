import numpy as np
import pytest

from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.recipes.cascade.thresholds import choose_thresholds


@pytest.mark.parametrize(("faint_texts", "threshold"), [(2, 0.5), (30, 0.1)])
def test_the_best_of_several_labels_gets_a_low_threshold_only_on_good_evidence(faint_texts, threshold):
    held_out = TaggedTexts.of([""] * 100, [["a"]] * 100, ["a", "b"], is_multi_label=True)
    scores = np.array([[0.12, 0.01]] * faint_texts + [[0.9, 0.01]] * (100 - faint_texts))
    assert choose_thresholds(scores, held_out).best_label == threshold
