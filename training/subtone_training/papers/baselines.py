"""The baselines of Makarenkov et al. 2019, Harper et al. 2009, and Isbister and Johansson 2019."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from subtone_schemas.events import Event
from subtone_training.data.dataset import Dataset
from subtone_training.data.terms import Matrix
from subtone_training.recipes.linear import as_logits
from subtone_training.recipes.teacher import plain_texts
from subtone_training.recipes.workbench import Scorer, Workbench

_FEATURES_PER_LABEL = 500
_SEMEVAL_FEATURES = 1000
_SEARCHED_C = (0.1, 0.38, 1, 3, 10)


def _counts_by_label(matrix: Matrix, targets: NDArray[np.intp]) -> NDArray[np.float64]:
    counts = []
    for label in np.unique(targets):
        label_rows = matrix[targets == label]
        counts.append(np.asarray(label_rows.sum(axis=0)))
    return np.vstack(counts)


class CommonestPerLabel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the 500 commonest features of each label."""

    def fit(self, matrix: Matrix, targets: NDArray[np.intp]) -> Self:
        counts = _counts_by_label(matrix, targets)
        commonest_first = (-counts).argsort(axis=1)
        self.columns_ = np.unique(commonest_first[:, :_FEATURES_PER_LABEL])
        return self

    def transform(self, matrix: Matrix) -> Matrix:
        return matrix[:, self.columns_]


class LogCountRatio(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Scales each feature by how far its naive Bayes rates differ between the labels, as NBSVM does."""

    def fit(self, matrix: Matrix, targets: NDArray[np.intp]) -> Self:
        counts = _counts_by_label(matrix, targets) + 1
        log_rates = np.log(counts / counts.sum(axis=1, keepdims=True))
        self.ratios_ = np.ptp(log_rates, axis=0)
        return self

    def transform(self, matrix: Matrix) -> Matrix:
        return matrix.multiply(self.ratios_).tocsr()


def _words() -> Any:
    return TfidfVectorizer(ngram_range=(1, 2), min_df=2)


def _words_and_characters() -> Any:
    words = TfidfVectorizer(analyzer="word", ngram_range=(1, 2), max_features=_SEMEVAL_FEATURES)
    characters = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), max_features=_SEMEVAL_FEATURES)
    return make_union(words, characters)


def _grid_search(classifier: Any, **grid: Sequence[float | None]) -> Any:
    return GridSearchCV(classifier, grid, cv=3)


def _fit_pipeline(make_steps: Callable[[], list[Any]], data: Dataset, bench: Workbench) -> Scorer:
    model = make_pipeline(*make_steps())
    model.fit(plain_texts(data.events, bench.reading), data.targets)

    def score(events: Sequence[Event]) -> NDArray[np.float64]:
        texts = plain_texts(events, bench.reading)
        if hasattr(model, "decision_function"):
            return as_logits(model.decision_function(texts))
        probabilities = model.predict_proba(texts)
        return np.asarray(np.log(probabilities + 1e-6))

    return score


_PIPELINES: dict[str, Callable[[], list[Any]]] = {
    "logistic": lambda: [_words(), LogisticRegression(C=1, max_iter=100)],
    "svm": lambda: [_words(), SVC(kernel="sigmoid", C=1)],
    "bayes": lambda: [_words(), MultinomialNB(alpha=1)],
    "forest": lambda: [_words(), RandomForestClassifier(n_estimators=10, random_state=0)],
    "tree": lambda: [_words(), DecisionTreeClassifier(random_state=0)],
    "harper": lambda: [CountVectorizer(ngram_range=(1, 2), binary=True), CommonestPerLabel(), LinearSVC(C=1)],
    "semeval-svm": lambda: [_words_and_characters(), _grid_search(LinearSVC(), C=_SEARCHED_C)],
    "semeval-logistic": lambda: [
        _words_and_characters(),
        _grid_search(LogisticRegression(max_iter=500), C=_SEARCHED_C),
    ],
    "semeval-forest": lambda: [
        _words_and_characters(),
        _grid_search(RandomForestClassifier(random_state=0), max_depth=(8, None)),
    ],
    "semeval-boosting": lambda: [
        _words_and_characters(),
        _grid_search(GradientBoostingClassifier(max_features="sqrt", random_state=0), max_depth=(2, 4)),
    ],
    "semeval-bayes": lambda: [_words_and_characters(), _grid_search(MultinomialNB(), alpha=(0.01, 0.1, 1))],
    "semeval-nbsvm": lambda: [_words_and_characters(), LogCountRatio(), _grid_search(LinearSVC(), C=_SEARCHED_C)],
}
BASELINES: dict[str, Callable[[Dataset, Workbench], Scorer]] = {
    name: partial(_fit_pipeline, make_steps) for name, make_steps in _PIPELINES.items()
}
