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
from subtone_training.recipes.workbench import Servable
from subtone_workers.core.runners.classifier import ClassifierRunner
from tests.support.texts import FILLER, TOPICS, dataset

DATA = dataset(60, tuple(TOPICS))
VOCABULARY = common_words(DATA.events, Reading(), 100)
MANIFEST = Manifest(
    task="t", kind="question", labels=DATA.labels, recipe="test", reading=Reading(), window=Window(1), probes=(),
    calibration=Calibration(1, (0, 0, 0)), abstention=AbstentionRules(), data=TrainingData("", 0, 0, ""),
)  # fmt: skip


def model_of(shape, keep="first"):
    torch.manual_seed(0)
    embedding = Embedding(
        torch.randn(len(VOCABULARY), 8), torch.randn(len(VOCABULARY), 5) if shape == "student" else None
    )
    stack = (
        AwdStack(len(VOCABULARY), 8, 12, 3)
        if shape == "ulmfit"
        else LstmStack(embedding, [6, 4], bidirectional=shape == "both ways")
    )
    head = [nn.Linear(stack.width, 3)]
    if shape == "ulmfit":
        head = [nn.BatchNorm1d(24), nn.Dropout(), nn.Linear(24, 5), nn.ReLU(), nn.Linear(5, 3)]
        head[0].running_var.uniform_(0.01, 0.1)
    network = Classifier(stack, nn.Sequential(*head), "concat" if shape == "ulmfit" else "last")
    linear = fit_linear(DATA, Reading()) if shape in ("student", "linear") else None
    return Servable(Reading(), Window(32, keep), VOCABULARY, None if shape == "linear" else network, linear)


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("shape", ["student", "both ways", "ulmfit", "linear"])
def test_onnx_matches_pytorch_at_every_length_and_batch_size(shape, keep):
    model, random = model_of(shape, keep), np.random.default_rng(0)
    served = ClassifierRunner(export.package(model, MANIFEST, DATA.events[:2]))
    for size in (1, 3, 257):
        lengths = np.resize([1, 7, 32, 128], size)
        events = [Question(body=" ".join(random.choice(FILLER + TOPICS["food"], length))) for length in lengths]
        logits = served.logits(events)
        np.testing.assert_allclose(logits, export.trained_logits(model, events), atol=0.005)
        np.testing.assert_allclose(logits[:1], served.logits(events[:1]), atol=1e-6)


def test_a_graph_that_differs_from_its_model_is_not_packaged(monkeypatch):
    monkeypatch.setattr(export, "trained_logits", lambda model, events: np.ones((len(events), 3)))
    with pytest.raises(RuntimeError, match="away from PyTorch's"):
        export.package(model_of("student"), MANIFEST, DATA.events)
