"""CoCQA (Li, Liu and Agichtein 2008): a question classifier and an answer classifier label texts for each other."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.loading import load_settings
from subtone_schemas.manifest import Reading
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.data.terms import Matrix
from subtone_training.recipes.linear import as_logits
from subtone_training.recipes.teacher import plain_texts
from subtone_training.recipes.workbench import Scorer, Workbench
from subtone_workers.core.text.tagging import TAGS, load_tagger

_PICKS, _MIN_GAIN, _ROUNDS, _PATIENCE = 100, 0.001, 20, 3
_VIEWS = (Reading(fields=("title", "body")), Reading(fields=("best_answer",)))
_TOKEN = r"\w+|[^\w\s]"


@cache
def _tagger() -> Any:
    return load_tagger(load_settings().tagger, TAGS)


def mixed_ngrams(tagged: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Yield the 1- to 3-grams in which each position is a word or its tag."""
    for size in (1, 2, 3):
        for start in range(len(tagged) - size + 1):
            yield from map(" ".join, itertools.product(*tagged[start : start + size]))


@lru_cache(maxsize=50_000)
def _tag(text: str) -> list[tuple[str, str]]:
    return [(token.lower_, token.tag_) for token in _tagger()(text) if not token.is_space]


def _vectorizer(features: str) -> Any:
    words, characters = CountVectorizer(token_pattern=_TOKEN), CountVectorizer(analyzer="char", ngram_range=(3, 3))
    return {
        "char": characters,
        "word": words,
        "word+char": make_union(words, characters),
        "word-ngram": CountVectorizer(token_pattern=_TOKEN, ngram_range=(1, 3)),
        "word-pos": CountVectorizer(analyzer=lambda text: mixed_ngrams(_tag(text))),
    }[features]


def _fit_views(views: Sequence[Matrix], rows: Rows, targets: NDArray[np.intp]) -> list[Any]:
    return [LinearSVC(C=1, max_iter=3000, random_state=0).fit(view[rows], targets[rows]) for view in views]


def _margins(model: Any, matrix: Matrix) -> NDArray[np.float64]:
    return as_logits(model.decision_function(matrix))


def most_confident(margins: NDArray[np.float64], shares: NDArray[np.float64]) -> dict[int, int]:
    """Pick rows and their labels, with each label getting its share of the picks."""
    picks: dict[int, int] = {}
    for label, share in enumerate(shares):
        rows = np.flatnonzero(margins.argmax(axis=1) == label)
        picks |= dict.fromkeys(rows[(-margins[rows, label]).argsort()][: round(_PICKS * share)].tolist(), label)
    return picks


def _cotrain(views: Sequence[Matrix], targets: NDArray[np.intp], seed: int) -> tuple[Rows, NDArray[np.intp]]:
    """Return the rows that had labels in the best round, and all labels. A target of -1 is no label."""
    labeled, targets = np.flatnonzero(targets >= 0), targets.copy()
    check = np.random.default_rng(seed).permutation(labeled)[: max(1, len(labeled) // 10)]
    best_accuracy, best_rows, rounds_without_gain = np.zeros(len(views)), labeled, 0
    for _ in range(_ROUNDS + 1):
        known, waiting = np.flatnonzero(targets >= 0), np.flatnonzero(targets < 0)
        models = _fit_views(views, np.setdiff1d(known, check), targets)
        accuracy = np.array(
            [model.score(view[check], targets[check]) for model, view in zip(models, views, strict=True)]
        )
        rounds_without_gain += 1
        if (accuracy >= best_accuracy + _MIN_GAIN).any():
            best_accuracy, best_rows, rounds_without_gain = np.maximum(accuracy, best_accuracy), known, 0
        if rounds_without_gain >= _PATIENCE or not len(waiting):
            break
        shares = np.bincount(targets[known]) / len(known)
        first, second = (
            most_confident(_margins(model, view[waiting]), shares) for model, view in zip(models, views, strict=True)
        )
        for row, label in (first | second).items():
            if first.get(row, label) == label:
                targets[waiting[row]] = label
    return best_rows, targets


def _fit(data: Dataset, unlabeled: Sequence[Event], bench: Workbench) -> Scorer:
    if not any(getattr(event, "best_answer", None) for event in data.events):
        raise SubtoneError("co-training needs questions that have a best answer")
    events = [*data.events, *(event for event in unlabeled if getattr(event, "best_answer", None))]
    vectorizers = [_vectorizer(bench.settings.features) for _ in _VIEWS]
    views = [each.fit_transform(plain_texts(events, view)) for each, view in zip(vectorizers, _VIEWS, strict=True)]
    targets = np.concatenate([data.targets, np.full(len(events) - len(data), -1)])
    models = _fit_views(views, *_cotrain(views, targets, bench.settings.seed))

    def score(events: Sequence[Event]) -> NDArray[np.float64]:
        # The product of the views' confidences; a view with no text has no say.
        logits = np.zeros((len(events), len(data.labels)))
        for model, vectorizer, view in zip(models, vectorizers, _VIEWS, strict=True):
            texts = plain_texts(events, view)
            margins = _margins(model, vectorizer.transform(texts)) * (2 if len(data.labels) == 2 else 1)
            logits += log_expit(margins) * np.array([bool(text) for text in texts])[:, None]
        return logits

    return score


def fit_cotraining(data: Dataset, bench: Workbench) -> Scorer:
    return _fit(data, bench.unlabeled, bench)


def fit_two_views(data: Dataset, bench: Workbench) -> Scorer:
    """The same two classifiers, trained on the labeled questions alone."""
    return _fit(data, (), bench)
