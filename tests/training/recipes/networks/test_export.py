import numpy as np
import pytest
import torch
from torch import nn

from subtone_schemas.events import Question
from subtone_schemas.manifest import AbstentionRules, Calibration, Manifest, Reading, TrainingData, Window
from subtone_training.evaluation import export
from subtone_training.papers.awd_lstm import AwdStack
from subtone_training.recipes.linear import fit_linear
from subtone_training.recipes.networks.classifier import Classifier, Embedding, LstmStack
from subtone_training.recipes.networks.sequences import common_words
from subtone_training.recipes.networks.servable import Servable
from subtone_workers.core.runners.classifier import ClassifierRunner
from tests.support.texts import FILLER, TOPICS, dataset

DATA = dataset(60, tuple(TOPICS))
VOCABULARY = common_words(DATA.events, Reading(), 100)
MANIFEST = Manifest(
    task="t", kind="question", labels=DATA.labels, recipe="test", reading=Reading(), window=Window(1), probes=(),
    calibration=Calibration(1, (0, 0, 0)), abstention=AbstentionRules(), data=TrainingData("", 0, 0, ""),
)  # fmt: skip


def student():
    embedding = Embedding(torch.randn(len(VOCABULARY), 8), features=torch.randn(len(VOCABULARY), 5))
    stack = LstmStack(embedding, [6, 4])
    network = Classifier(stack, nn.Sequential(nn.Linear(stack.width, 3)))
    return {"network": network, "linear": fit_linear(DATA, Reading())}


def bidirectional():
    stack = LstmStack(Embedding(torch.randn(len(VOCABULARY), 8)), [6, 4], bidirectional=True)
    return {"network": Classifier(stack, nn.Sequential(nn.Linear(stack.width, 3)))}


def ulmfit():
    stack = AwdStack(len(VOCABULARY), embedding_size=8, width=12, layers=3)
    normalization = nn.BatchNorm1d(24)
    normalization.running_var.uniform_(0.01, 0.1)
    head = nn.Sequential(normalization, nn.Dropout(), nn.Linear(24, 5), nn.ReLU(), nn.Linear(5, 3))
    return {"network": Classifier(stack, head, pooling="concat")}


def linear():
    return {"linear": fit_linear(DATA, Reading())}


def model_of(make_paths, keep="first"):
    torch.manual_seed(0)
    return Servable(Reading(), Window(32, keep), VOCABULARY, **make_paths())


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("make_paths", [student, bidirectional, ulmfit, linear])
def test_onnx_matches_pytorch_at_every_length_and_batch_size(make_paths, keep):
    model = model_of(make_paths, keep)
    served = ClassifierRunner(export.package(model, MANIFEST, DATA.events[:2]))
    random = np.random.default_rng(0)
    for batch_size in (1, 3, 257):
        lengths = np.resize([1, 7, 32, 128], batch_size)
        events = [Question(body=" ".join(random.choice(FILLER + TOPICS["food"], length))) for length in lengths]
        logits = served.logits(events)
        np.testing.assert_allclose(logits, export.trained_logits(model, events), atol=0.005)
        np.testing.assert_allclose(logits[:1], served.logits(events[:1]), atol=1e-6)


def test_a_graph_that_differs_from_its_model_is_not_packaged(monkeypatch):
    monkeypatch.setattr(export, "trained_logits", lambda model, events: np.ones((len(events), 3)))
    with pytest.raises(RuntimeError, match="away from PyTorch's"):
        export.package(model_of(student), MANIFEST, DATA.events)
