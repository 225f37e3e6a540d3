"""Distills a teacher into the model that we serve: a small LSTM beside a linear path over the whole text."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn.linear_model import Ridge

from subtone_training.data.dataset import Dataset, Rows
from subtone_training.data.terms import LinearPath, Matrix, TfIdf, term_matrix
from subtone_training.recipes.linear import centered, fit_linear
from subtone_training.recipes.networks.classifier import Classifier
from subtone_training.recipes.networks.sequences import Sequences, common_words
from subtone_training.recipes.networks.servable import Servable
from subtone_training.recipes.student import new_student, student_window, train_student
from subtone_training.recipes.transfer_set import transfer_set
from subtone_training.recipes.workbench import Scorer, Workbench

log = logging.getLogger(__name__)

_VOCABULARY_SIZE = 40_000
_VALIDATION_SHARE = 0.05
_MIN_VALIDATION_ROWS = 10
_MIN_LSTM_WEIGHT = 0.01
"""With a lower blend weight, the LSTM is not worth running."""
_RIDGE_PENALTY = 0.4


class _BlendWeights(NamedTuple):
    lstm: float
    linear: float


@dataclass(frozen=True)
class _Validation:
    """Texts of the transfer set that neither path is trained on."""

    terms: Matrix
    lstm_logits: NDArray[np.float64]
    teacher_logits: NDArray[np.float64]

    def blend_weights(self, linear: LinearPath) -> _BlendWeights:
        """Return the weights, neither below zero, with which the two paths come closest to the teacher."""
        linear_logits = linear.logits(self.terms)
        both_paths = np.stack([self.lstm_logits.ravel(), linear_logits.ravel()], axis=1)
        weights, _ = nnls(both_paths, self.teacher_logits.ravel())
        return _BlendWeights(*weights)


def distill(teacher: Scorer, data: Dataset, bench: Workbench, linear: LinearPath | None = None) -> Servable:
    """Fit an LSTM and a linear path to the teacher's logits, and blend them. A given `linear` is only scaled."""
    reading = bench.reading
    texts = transfer_set(data, bench.unlabeled)
    teacher_logits = centered(teacher(texts))
    all_rows = np.arange(len(texts))
    validation_rows = _choose_validation_rows(len(texts), bench.settings.seed)
    training_rows = np.setdiff1d(all_rows, validation_rows)

    window = student_window(data, bench.settings)
    vocabulary = common_words([*data.events, *bench.unlabeled], reading, _VOCABULARY_SIZE, min_count=2)
    sequences = Sequences(texts, reading, vocabulary, window)
    lstm = new_student(vocabulary, len(data.labels), bench)
    train_student(lstm, sequences, teacher_logits, training_rows, bench.settings)
    lstm_logits = sequences.logits(lstm, all_rows)

    terms = term_matrix(texts, reading)
    has_fixed_linear_path = linear is not None
    if linear is None:
        linear = _fit_ridge(terms[training_rows], teacher_logits[training_rows])

    validation = _Validation(terms[validation_rows], lstm_logits[validation_rows], teacher_logits[validation_rows])
    weights = validation.blend_weights(linear)
    if weights.lstm < _MIN_LSTM_WEIGHT:
        return Servable.without_network(reading, linear)

    if not has_fixed_linear_path:
        # The linear path then learns what the LSTM misses, such as all that lies past its short window.
        residuals = teacher_logits - weights.lstm * centered(lstm_logits)
        linear = _fit_ridge(terms[training_rows], residuals[training_rows])
        weights = validation.blend_weights(linear)

    log.info("The student weighs its LSTM by %.2f and its linear path by %.2f", weights.lstm, weights.linear)
    _scale_logits(lstm, weights.lstm)
    return Servable(reading, window, vocabulary, lstm, linear.scaled(weights.linear))


def linear_only(data: Dataset, bench: Workbench) -> Servable:
    """Fit the TF-IDF baseline, in a form that can be served."""
    return Servable.without_network(bench.reading, fit_linear(data, bench.reading))


def _choose_validation_rows(text_count: int, seed: int) -> Rows:
    shuffled_rows = np.random.default_rng(seed).permutation(text_count)
    validation_size = _MIN_VALIDATION_ROWS + int(_VALIDATION_SHARE * text_count)
    return shuffled_rows[:validation_size]


@torch.no_grad()
def _scale_logits(network: Classifier, factor: float) -> None:
    for parameter in network.head.parameters():
        parameter.mul_(factor)


def _fit_ridge(terms: Matrix, logits: NDArray[np.float64]) -> LinearPath:
    features = TfIdf.fit(terms, min_documents=2)
    ridge = Ridge(alpha=_RIDGE_PENALTY, solver="lsqr", tol=1e-3)
    # The logits of a text add up to zero, so the first label's follows from the others.
    ridge.fit(features.transform(terms), logits[:, 1:])

    weights = np.atleast_2d(ridge.coef_).T
    bias = np.atleast_1d(ridge.intercept_)
    other_labels = np.vstack([weights, bias]).astype(np.float64)
    first_label = -other_labels.sum(axis=1, keepdims=True)
    all_labels = np.hstack([first_label, other_labels])
    return LinearPath(features, weights=all_labels[:-1], bias=all_labels[-1])
