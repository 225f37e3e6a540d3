import numpy as np
import pytest

from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.recipes.cascade.linear import fit_linear, linear_logits
from subtone_training.release.trainers.cascade.rebuild.linear_change import widen
from subtone_workers.core.runners.cascade.linear import SparseLinear

KNOWN = ["bake the bread", "bake a cake", "win the match", "win a goal"]
FEEDBACK = ["飛行機 🛫 bake", "飛行機 🛫 hotel", "hotel visa"]


def known_model():
    labels = ("food", "sport")
    return fit_linear(TaggedTexts.of(KNOWN, [["food"], ["food"], ["sport"], ["sport"]], labels, False), seed=0)


@pytest.mark.parametrize("has_model", [True, False], ids=["trained", "imported or from names"])
def test_the_served_model_adds_just_what_was_fitted(has_model):
    texts = KNOWN + FEEDBACK
    widened = widen(known_model() if has_model else None, 2, FEEDBACK, texts, limit=1000)
    weights = np.random.default_rng(0).uniform(1, 2, (len(widened.changed_terms), 2))
    bias = np.array([0.5, -0.5])
    served = SparseLinear.from_file(widened.plus(weights, bias).to_file())
    shift = widened.term_features(texts) @ weights
    assert shift[len(KNOWN) :].min() > 1
    assert linear_logits(served, texts) == pytest.approx(linear_logits(widened.model, texts) + shift + bias, abs=1e-4)


def test_new_terms_leave_the_scores_of_other_texts_as_they_were():
    model = known_model()
    widened = widen(model, 2, ["飛行機 🛫", "飛行機 🛫"], KNOWN, limit=1000)
    assert len(widened.model.weighting.index) > len(model.weighting.index)
    assert linear_logits(widened.model, KNOWN) == pytest.approx(linear_logits(model, KNOWN))
