import dataclasses

import numpy as np
import pytest
import torch
import transformers

from subtone_schemas.events import Question
from subtone_training.evaluation import catalog
from subtone_training.evaluation.seen_texts import seen_keys
from subtone_training.evaluation.served import score_model
from subtone_training.recipes.distill import linear_only
from subtone_workers.core.runners.classifier import ClassifierRunner
from tests.support.texts import FILLER, TOPICS, dataset, unlabeled_questions
from tests.support.training import small_validator, train_small


@pytest.fixture(scope="module")
def untrained_bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLER]
    for topic_words in TOPICS.values():
        words += topic_words
    vocabulary = {word: word_id for word_id, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=32, num_hidden_layers=3, num_attention_heads=2, intermediate_size=32
    )
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("recipe", ["distill", "bayes"])
def test_a_distilled_student_learns_and_is_served(recipe):
    data = dataset(150, tuple(TOPICS))
    bundle = train_small(data, unlabeled_questions(150), recipe=recipe)
    assert bundle.manifest.scores["auc"] > 0.9
    assert score_model(ClassifierRunner(bundle), data)["auc"] > 0.9


@pytest.mark.parametrize("tuned", [False, True])
def test_a_teacher_in_a_folder_leads_to_a_bundle(untrained_bert, tuned):
    """The linear model does the learning here. test_encoder.py tests what a transformer adds."""
    settings = {"teacher": untrained_bert, "tune_teacher": tuned, "refit": False}
    bundle = train_small(dataset(), unlabeled_questions(60), **settings)
    assert bundle.manifest.scores["auc"] > 0.95
    assert len(seen_keys(bundle)) == bundle.manifest.data.labeled == 96


def test_a_student_that_loses_to_the_baseline_is_not_served(monkeypatch):
    def fit_to_shuffled_labels(data, bench):
        shuffled_targets = np.random.default_rng(0).permutation(data.targets)
        return linear_only(dataclasses.replace(data, targets=shuffled_targets), bench)

    monkeypatch.setitem(catalog.RECIPES, "distill", fit_to_shuffled_labels)
    assert train_small(dataset()).manifest.recipe == "linear"


def test_no_recipe_sees_the_fold_that_scores_it_even_among_unlabeled_text(monkeypatch):
    data = dataset()
    shown = []

    def spy(training_data, bench):
        shown.extend([*training_data.events, *bench.unlabeled])
        return linear_only(training_data, bench)

    monkeypatch.setitem(catalog.RECIPES, "spy", spy)
    unlabeled_copies = [Question(title=event.title.upper(), body=event.body) for event in data.events]
    small_validator(data, unlabeled_copies).evaluate("spy")

    validation = data.take(data.folds(0)[0])
    assert len(shown) == 96
    assert {event.body for event in shown}.isdisjoint(event.body for event in validation.events)
