"""Scores a finished classifier as its users meet it: through the serving code, abstentions and all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subtone_schemas.events import Event
from subtone_training.data.dataset import Dataset
from subtone_training.data.spellings import Spellings
from subtone_training.evaluation.metrics import Figures, Floats, Mask, measure
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.classifier import ClassifierRunner


class Predictions(NamedTuple):
    scores: Floats
    """A column for each of the dataset's labels, in its order."""
    answered: Mask
    """Where the model gave a label."""


def predict(model: ClassifierRunner, data: Dataset) -> Predictions:
    """Label the texts as a worker would. A text with no scores counts as one with even scores."""
    spellings = Spellings(model.manifest.labels)
    labels = [spellings.find(label) or label for label in data.labels]
    even_scores = [1 / len(labels)] * len(labels)
    scores = []
    answered = []
    for results in score([model], data.events):
        result = results[model.task]
        if result.scores:
            scores.append([result.scores.get(label, 0.0) for label in labels])
        else:
            scores.append(even_scores)
        answered.append(result.label is not None)
    return Predictions(np.array(scores), np.array(answered))


def score_model(model: ClassifierRunner, data: Dataset) -> Figures:
    predictions = predict(model, data)
    return measure(data, predictions.scores, predictions.answered)


def calibrated_logits(model: ClassifierRunner, events: Sequence[Event]) -> Floats:
    calibration = model.manifest.calibration
    return np.asarray(model.logits(events) * calibration.scale + calibration.bias)
