"""The baselines of Makarenkov et al. 2019, Harper et al. 2009, and Isbister and Johansson 2019."""

from collections.abc import Callable, Sequence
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


def _counts_by_label(matrix: Matrix, targets: NDArray[np.intp]) -> NDArray[np.float64]:
    return np.vstack([np.asarray(matrix[targets == label].sum(axis=0)) for label in np.unique(targets)])


class CommonestPerLabel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the 500 commonest features of each label."""

    def fit(self, matrix: Matrix, targets: NDArray[np.intp]) -> Self:
        self.columns_ = np.unique((-_counts_by_label(matrix, targets)).argsort(axis=1)[:, :500])
        return self

    def transform(self, matrix: Matrix) -> Matrix:
        return matrix[:, self.columns_]


class LogCountRatio(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Scales each feature by how far its naive Bayes rates differ between the labels, as NBSVM does."""

    def fit(self, matrix: Matrix, targets: NDArray[np.intp]) -> Self:
        counts = _counts_by_label(matrix, targets) + 1
        self.ratios_ = np.ptp(np.log(counts / counts.sum(axis=1, keepdims=True)), axis=0)
        return self

    def transform(self, matrix: Matrix) -> Matrix:
        return matrix.multiply(self.ratios_).tocsr()


def _words() -> Any:
    return TfidfVectorizer(ngram_range=(1, 2), min_df=2)


def _words_and_characters() -> Any:
    return make_union(
        *(TfidfVectorizer(analyzer=unit, ngram_range=(1, 2), max_features=1000) for unit in ("word", "char"))
    )


def _searched(classifier: Any, **grid: Sequence[float | None]) -> Any:
    return GridSearchCV(classifier, grid, cv=3)


def _method(build: Callable[[], list[Any]]) -> Callable[[Dataset, Workbench], Scorer]:
    def fit(data: Dataset, bench: Workbench) -> Scorer:
        model = make_pipeline(*build()).fit(plain_texts(data.events, bench.reading), data.targets)

        def score(events: Sequence[Event]) -> NDArray[np.float64]:
            texts = plain_texts(events, bench.reading)
            if hasattr(model, "decision_function"):
                return as_logits(model.decision_function(texts))
            return np.asarray(np.log(model.predict_proba(texts) + 1e-6))

        return score

    return fit


_C = (0.1, 0.38, 1, 3, 10)
_PIPELINES: dict[str, Callable[[], list[Any]]] = {
    "logistic": lambda: [_words(), LogisticRegression(C=1, max_iter=100)],
    "svm": lambda: [_words(), SVC(kernel="sigmoid", C=1)],
    "bayes": lambda: [_words(), MultinomialNB(alpha=1)],
    "forest": lambda: [_words(), RandomForestClassifier(10, random_state=0)],
    "tree": lambda: [_words(), DecisionTreeClassifier(random_state=0)],
    "harper": lambda: [CountVectorizer(ngram_range=(1, 2), binary=True), CommonestPerLabel(), LinearSVC(C=1)],
    "semeval-svm": lambda: [_words_and_characters(), _searched(LinearSVC(), C=_C)],
    "semeval-logistic": lambda: [_words_and_characters(), _searched(LogisticRegression(max_iter=500), C=_C)],
    "semeval-forest": lambda: [
        _words_and_characters(),
        _searched(RandomForestClassifier(random_state=0), max_depth=(8, None)),
    ],
    "semeval-boosting": lambda: [
        _words_and_characters(),
        _searched(GradientBoostingClassifier(max_features="sqrt", random_state=0), max_depth=(2, 4)),
    ],
    "semeval-bayes": lambda: [_words_and_characters(), _searched(MultinomialNB(), alpha=(0.01, 0.1, 1))],
    "semeval-nbsvm": lambda: [_words_and_characters(), LogCountRatio(), _searched(LinearSVC(), C=_C)],
}
BASELINES = {name: _method(build) for name, build in _PIPELINES.items()}
