"""Logistic regression over the serving code's terms."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from subtone_schemas.manifest import Reading
from subtone_training.data.dataset import Dataset
from subtone_training.data.terms import LinearPath, Matrix, TfIdf, document_counts, term_matrix


def as_logits(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give a binary classifier's single margin a column per label, as other classifiers have."""
    margins = np.asarray(margins, np.float64).reshape(len(margins), -1)
    return np.hstack([-margins / 2, margins / 2]) if margins.shape[1] == 1 else margins


def fit_linear(data: Dataset, reading: Reading, *, contrast: bool = False) -> LinearPath:
    """With `contrast`, terms whose rates differ between the labels count for more, as in NBSVM."""
    matrix = term_matrix(data.events, reading)
    features = TfIdf.fit(matrix, min_documents=int(np.clip(len(data) // 1000, 2, 5)))
    if contrast:
        features = TfIdf(features.columns, features.idf * np.sqrt(_contrast(matrix, features, data) + 0.2))
    model = LogisticRegression(C=10, max_iter=300).fit(features.transform(matrix), data.targets, data.weights)
    weights = as_logits(model.coef_.T)
    return LinearPath(features, weights - weights.mean(axis=1, keepdims=True), as_logits(model.intercept_[None])[0])


def _contrast(matrix: Matrix, features: TfIdf, data: Dataset) -> NDArray[np.float32]:
    # Each outlet has one voice, so a term must be typical of a side and not of one paper.
    voices = np.array(data.outlets if data.follows_outlets else [""] * len(data))
    by_label = []
    for label in range(len(data.labels)):
        has_label = data.targets == label
        total, weight = np.zeros(len(features.columns)), 0.0
        for voice, size in zip(*np.unique(voices[has_label], return_counts=True), strict=True):
            counts = document_counts(matrix[has_label & (voices == voice)])[features.columns] + 0.5
            say = min(size, 50)
            total, weight = total + say * np.log(counts / counts.sum()), weight + say
        by_label.append(total / weight)
    return np.asarray(np.ptp(by_label, axis=0), np.float32)
