import pytest
import torch

from subtone_training.evaluation.served import score_model
from subtone_training.papers.ulmfit import discriminative_rates, fit_ulmfit
from subtone_training.recipes.networks.loop import slanted_triangle
from subtone_workers.core.runners.classifier import ClassifierRunner
from tests.support.texts import TOPICS, dataset, unlabeled_questions
from tests.support.training import small_bench, train_small


def test_ulmfit_learns_and_is_served():
    data = dataset(1500, tuple(TOPICS))
    settings = {"recipe": "ulmfit", "epochs": 12, "embedding_size": 48, "width": 48, "refit": False}
    bundle = train_small(data, unlabeled_questions(300), **settings)
    assert bundle.manifest.scores["auc"] > 0.9
    assert score_model(ClassifierRunner(bundle), data)["auc"] > 0.9


def test_folds_share_the_pretrained_language_model_and_leave_it_unchanged():
    bench = small_bench(unlabeled_questions(20))
    fit_ulmfit(dataset(20), bench)
    pretrained = bench.pretrained["ulmfit"]
    embeddings_before = pretrained.stack.embedding.weight.clone()

    fit_ulmfit(dataset(20), bench)

    assert bench.pretrained["ulmfit"] is pretrained
    assert torch.equal(pretrained.stack.embedding.weight, embeddings_before)


def test_the_learning_rate_follows_the_papers_slanted_triangle():
    shares = [slanted_triangle(step, 100) for step in (0, 10, 55, 100)]
    assert shares == [1 / 32, 1, 16.5 / 32, 1 / 32]


def test_each_lower_layer_learns_more_slowly():
    groups = discriminative_rates([[], [], []], 0.01)
    assert [group["lr"] for group in groups] == pytest.approx([0.01, 0.01 / 2.6, 0.01 / 6.76])
