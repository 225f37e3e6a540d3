"""The recipe `structure`: logistic regressions on where a sentence stands among a post's claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import GroupKFold, cross_val_predict

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import PairRules
from subtone_training.data.marked_posts import MarkedPost, overlap
from subtone_workers.core.runners.pairs.features import claim_features, pair_features
from subtone_workers.core.runners.pairs.parts import candidates, split_post
from subtone_workers.core.runners.scores import Floats

STRUCTURE = "structure"
"""The recipe's name in settings and manifests."""
_CLAIM_INVERSE_PENALTY = 0.1
_PAIR_INVERSE_PENALTY = 0.15
_MIN_THREADS_PER_TARGET = 3
_MAX_FOLDS = 5
_NEAR_BEST_F1 = 0.98


@dataclass(frozen=True)
class StructureModel:
    """The weight of each feature of a claim or a pair, and the thresholds on their sums."""

    weights: dict[str, float]
    rules: PairRules


class _Row(NamedTuple):
    features: list[str]
    target: bool
    thread: str


class _Regression(NamedTuple):
    weights: dict[str, float]
    targets: list[bool]
    held_out_log_odds: Floats
    """For each row, from a model that did not learn from its thread."""


def fit_structure(examples: Sequence[MarkedPost]) -> StructureModel:
    """Fit one regression that detects claims, and one that tells whether a sentence argues for a claim."""
    claim_rows = []
    pair_rows = []
    for example in examples:
        claim_rows += _claim_rows(example)
        pair_rows += _pair_rows(example)
    claims = _fit_regression(claim_rows, "claim:always", _CLAIM_INVERSE_PENALTY)
    pairs = _fit_regression(pair_rows, "pair:always", _PAIR_INVERSE_PENALTY)

    # A sentence that is taken for a claim can support none, so no more are taken than were marked.
    min_claim = float(np.quantile(claims.held_out_log_odds, 1 - np.mean(claims.targets)))
    min_pair = _threshold_with_best_f1(pairs)
    return StructureModel(claims.weights | pairs.weights, PairRules(min_claim, min_pair))


def _claim_rows(example: MarkedPost) -> list[_Row]:
    sentences = split_post(example.post.body or "")
    claims = example.post.claims or ()
    rows = []
    for index, sentence in enumerate(sentences):
        is_claim = any(overlap(sentence.span, claim) for claim in claims)
        rows.append(_Row(claim_features(sentences, index), is_claim, example.thread))
    return rows


def _pair_rows(example: MarkedPost) -> list[_Row]:
    parts = example.parts
    rows = []
    for claim, other in candidates(parts):
        supports = example.supports(parts[claim].span, parts[other].span)
        rows.append(_Row(pair_features(parts, claim, other), supports, example.thread))
    return rows


def _fit_regression(rows: Sequence[_Row], bias_feature: str, inverse_penalty: float) -> _Regression:
    """Every row has `bias_feature`, so its weight takes up the intercept."""
    _require_enough_threads(rows)
    targets = [row.target for row in rows]
    threads = [row.thread for row in rows]
    vectorizer = CountVectorizer(analyzer=list, min_df=2, dtype=np.float64)
    matrix = vectorizer.fit_transform([row.features for row in rows])

    model = LogisticRegression(C=inverse_penalty, max_iter=500)
    folds = GroupKFold(min(_MAX_FOLDS, len(set(threads))))
    log_odds = cross_val_predict(model, matrix, np.array(targets), groups=threads, cv=folds, method="decision_function")
    model.fit(matrix, targets)

    feature_names = vectorizer.get_feature_names_out().tolist()
    weights = dict(zip(feature_names, model.coef_[0].tolist(), strict=True))
    weights[bias_feature] += float(model.intercept_[0])
    return _Regression(weights, targets, log_odds)


def _require_enough_threads(rows: Sequence[_Row]) -> None:
    for target in (True, False):
        threads = {row.thread for row in rows if row.target == target}
        if len(threads) < _MIN_THREADS_PER_TARGET:
            raise SubtoneError("too few labels: several threads need claims, premises, and sentences that are neither")


def _threshold_with_best_f1(regression: _Regression) -> float:
    precision, recall, thresholds = precision_recall_curve(regression.targets, regression.held_out_log_odds)
    half_f1 = (precision * recall / np.maximum(1e-9, precision + recall))[:-1]
    # The very peak is noise, so take the middle of the thresholds that come near it.
    return float(np.median(thresholds[half_f1 > _NEAR_BEST_F1 * half_f1.max()]))
