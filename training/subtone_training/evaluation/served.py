"""Scores a finished classifier as its users meet it: through the serving code, abstentions and all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subtone_schemas.events import Event
from subtone_training.data.dataset import Dataset
from subtone_training.data.spellings import Spellings
from subtone_training.evaluation.metrics import Figures, Floats, Mask, Targets, measure
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.classifier import ClassifierRunner


class Predictions(NamedTuple):
    scores: Floats
    """A column for each of the dataset's labels, in its order."""
    answered: Mask
    """Where the model gave a label."""
    predicted: Targets
    """The column of that label, or else of the highest score."""


def predict(model: ClassifierRunner, data: Dataset) -> Predictions:
    """Label the texts as a worker would. A text with no scores counts as one with even scores."""
    spellings = Spellings(model.manifest.labels)
    labels = [spellings.find(label) or label for label in data.labels]
    even_scores = [1 / len(labels)] * len(labels)
    scores = []
    given_labels = []
    for results in score([model], data.events):
        result = results[model.task]
        if result.scores:
            scores.append([result.scores.get(label, 0.0) for label in labels])
        else:
            scores.append(even_scores)
        given_labels.append(result.label)

    is_given = np.array(given_labels, object)[:, None] == np.array(labels, object)
    answered = np.array([label is not None for label in given_labels])
    highest = np.reshape(scores, is_given.shape).argmax(axis=1)
    predicted = np.where(is_given.any(axis=1), is_given.argmax(axis=1), highest)
    return Predictions(np.array(scores), answered, predicted)


def score_model(model: ClassifierRunner, data: Dataset) -> Figures:
    predictions = predict(model, data)
    return measure(data, predictions.scores, predictions.answered, predictions.predicted)


def calibrated_logits(model: ClassifierRunner, events: Sequence[Event]) -> Floats:
    calibration = model.manifest.calibration
    return np.asarray(model.logits(events) * calibration.scale + calibration.bias)
