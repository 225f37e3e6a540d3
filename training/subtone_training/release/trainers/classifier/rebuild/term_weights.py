"""Fits a weight for each word and word pair, to add to a classifier's logits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from subtone_training.data.terms import TERMS, Matrix, TfIdf
from subtone_training.evaluation.metrics import Floats
from subtone_training.recipes.networks.adjusted_graph import TermWeights
from subtone_training.release.corrections.evidence import Evidence
from subtone_training.release.corrections.fitting import Features, Search, fit_change
from subtone_training.release.corrections.observations import Observations

_SEARCH = Search(folds=5, penalties=(3, 1, 0.3, 0.1, 0.03, 0.01), steps=60)
_MAX_WEIGHTS = 1_000_000


class Adjustment(NamedTuple):
    weights: TermWeights
    held_out_logits: Floats


class _CommonTerms(NamedTuple):
    """The commonest terms, scaled by their IDF."""

    matrix: Matrix
    columns: NDArray[np.intp]
    scales: NDArray[np.float32]


def logit_shift(terms: Matrix, weights: TermWeights) -> Floats:
    """Return what an adjustment adds to each text's logits."""
    return np.asarray(normalize(terms) @ weights, np.float64)


def fit_adjustment(
    observations: Observations, evidence: Evidence, copy_groups: NDArray[np.intp], seed: int
) -> Adjustment:
    text_count, label_count = observations.logits.shape
    terms = _common_terms(observations.terms, _MAX_WEIGHTS // label_count)
    features = Features(terms.matrix, dense=np.zeros((text_count, 0)), offsets=observations.logits)
    change = fit_change(features, observations, evidence, _SEARCH.folds_of(copy_groups, seed), _SEARCH)
    centered = change.weights - change.weights.mean(axis=1, keepdims=True)
    weights = np.zeros((TERMS, label_count), np.float32)
    weights[terms.columns] = centered * terms.scales[:, None]
    return Adjustment(weights, change.held_out_logits)


def _common_terms(terms: Matrix, limit: int) -> _CommonTerms:
    tf_idf = TfIdf.fit(terms, min_documents=2)
    commonest = np.sort(tf_idf.idf.argsort(kind="stable")[:limit])
    columns = tf_idf.columns[commonest]
    scales = tf_idf.idf[commonest] / tf_idf.idf.mean()
    matrix = normalize(terms)[:, columns].multiply(scales)
    return _CommonTerms(matrix.tocsr().astype(np.float64), columns, scales)
