from pathlib import Path

import pytest
import torch

from subtone_training.evaluation.served import score_model
from subtone_training.papers.paper_lstm import fit_paper_lstm
from subtone_workers.core.runners.classifier import ClassifierRunner
from tests.support.texts import TOPICS, dataset, unlabeled_questions
from tests.support.training import small_bench, train_small


@pytest.mark.parametrize(
    "settings",
    [{"bidirectional": True, "refit": False}, {"embeddings": "skip-gram", "keep": "last", "fields": ["body"]}],
    ids=str,
)
def test_the_lstm_learns_and_is_served(settings):
    data = dataset(300, tuple(TOPICS))
    bundle = train_small(data, unlabeled_questions(300), recipe="paper-lstm", epochs=100, **settings)
    assert bundle.manifest.scores["auc"] > 0.9
    assert score_model(ClassifierRunner(bundle), data)["auc"] > 0.9


@pytest.mark.parametrize("header", ["", "2 3\n"])
def test_embeddings_start_from_a_glove_or_word2vec_file(header):
    Path("vectors.txt").write_text(header + "oven 5 6 7\nzebra 1 1 1\n")
    model = fit_paper_lstm(dataset(), small_bench(embeddings="vectors.txt", epochs=1))
    word_id = 1 + model.vocabulary.words.index(b"oven")
    vector = model.network.stack.embedding.weight[word_id]
    assert torch.allclose(vector, torch.tensor([5.0, 6, 7]), atol=0.01)
