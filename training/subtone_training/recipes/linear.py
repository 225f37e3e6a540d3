"""Logistic regression over the serving code's terms."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from subtone_schemas.manifest import Reading
from subtone_training.data.dataset import Dataset
from subtone_training.data.terms import LinearPath, Matrix, TfIdf, document_counts, term_matrix

_INVERSE_PENALTY = 10
_CONTRAST_FLOOR = 0.2
_COUNT_SMOOTHING = 0.5
_MAX_OUTLET_WEIGHT = 50


def as_logits(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give a binary classifier's single margin a column per label, as other classifiers have."""
    margins = np.asarray(margins, np.float64).reshape(len(margins), -1)
    if margins.shape[1] == 1:
        return np.hstack([-margins / 2, margins / 2])
    return margins


def centered(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Shift each row so that it adds up to zero, which changes no probability."""
    return np.asarray(logits - logits.mean(axis=1, keepdims=True))


def fit_linear(data: Dataset, reading: Reading, *, contrast: bool = False) -> LinearPath:
    """Fit a logistic regression to TF-IDF features.

    With `contrast`, terms whose rates differ between the labels count for more, as in NBSVM.
    """
    terms = term_matrix(data.events, reading)
    features = TfIdf.fit(terms, _min_documents(len(data)))
    if contrast:
        emphasis = np.sqrt(_log_count_ratios(terms, features, data) + _CONTRAST_FLOOR)
        features = TfIdf(features.columns, features.idf * emphasis)

    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=300)
    model.fit(features.transform(terms), data.targets, sample_weight=data.weights)
    weights = centered(as_logits(model.coef_.T))
    bias = as_logits(model.intercept_[None])[0]
    return LinearPath(features, weights, bias)


def _min_documents(text_count: int) -> int:
    """A term must be in one text of a thousand, and in two to five texts."""
    return int(np.clip(text_count // 1000, 2, 5))


def _log_count_ratios(terms: Matrix, features: TfIdf, data: Dataset) -> NDArray[np.float32]:
    """Return for each feature how far its log rate differs between the labels."""
    outlets = np.full(len(data), "")
    if data.follows_outlets:
        outlets = np.array(data.outlets)
    log_rates = []
    for label in range(len(data.labels)):
        has_label = data.targets == label
        log_rates.append(_mean_log_rates(terms[has_label], outlets[has_label], features))
    return np.asarray(np.ptp(log_rates, axis=0), np.float32)


def _mean_log_rates(terms: Matrix, outlets: NDArray[np.str_], features: TfIdf) -> NDArray[np.float64]:
    """Average over the outlets, so that a term must be typical of a side and not of one paper."""
    weighted_sum = np.zeros(len(features.columns))
    total_weight = 0.0
    names, article_counts = np.unique(outlets, return_counts=True)
    for outlet, article_count in zip(names, article_counts, strict=True):
        counts = document_counts(terms[outlets == outlet])[features.columns] + _COUNT_SMOOTHING
        weight = min(article_count, _MAX_OUTLET_WEIGHT)
        weighted_sum += weight * np.log(counts / counts.sum())
        total_weight += weight
    return weighted_sum / total_weight
