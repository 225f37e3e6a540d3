"""CoCQA (Li, Liu and Agichtein 2008): a question classifier and an answer classifier label texts for each other."""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.data.terms import Matrix
from subtone_training.recipes.linear import as_logits
from subtone_training.recipes.teacher import plain_texts
from subtone_training.recipes.workbench import Scorer, Workbench
from subtone_workers.core.text.tagging import TAGS, load_tagger

_VIEWS = (Reading(fields=("title", "body")), Reading(fields=("best_answer",)))
_TOKEN_PATTERN = r"\w+|[^\w\s]"
_NO_LABEL = -1

_PICKS_PER_ROUND = 100
_MAX_ROUNDS = 20
# It stops after this many rounds in which neither view gains this much accuracy.
_PATIENCE = 3
_MIN_GAIN = 0.001


class _Labeling(NamedTuple):
    rows: Rows
    """The rows to train on."""
    targets: NDArray[np.intp]
    """The given or picked label of every row."""


def fit_cotraining(data: Dataset, bench: Workbench) -> Scorer:
    return _fit(data, bench.unlabeled, bench)


def fit_two_views(data: Dataset, bench: Workbench) -> Scorer:
    """Fit the same two classifiers to the labeled questions alone."""
    return _fit(data, (), bench)


def _fit(data: Dataset, unlabeled: Sequence[Event], bench: Workbench) -> Scorer:
    if not any(map(_has_best_answer, data.events)):
        raise SubtoneError("co-training needs questions that have a best answer")
    unlabeled = list(filter(_has_best_answer, unlabeled))
    all_events = [*data.events, *unlabeled]
    targets = np.concatenate([data.targets, np.full(len(unlabeled), _NO_LABEL)])

    vectorizers = []
    matrices = []
    for view in _VIEWS:
        vectorizer = _vectorizer(bench.settings.features, bench.tagger)
        matrices.append(vectorizer.fit_transform(plain_texts(all_events, view)))
        vectorizers.append(vectorizer)
    labeling = _cotrain(matrices, targets, bench.settings.seed)
    models = _fit_views(matrices, labeling.rows, labeling.targets)

    def score(events: Sequence[Event]) -> NDArray[np.float64]:
        """Multiply the views' confidences. A view with no text does not count."""
        logits = np.zeros((len(events), len(data.labels)))
        for model, vectorizer, view in zip(models, vectorizers, _VIEWS, strict=True):
            texts = plain_texts(events, view)
            margins = _margins(model, vectorizer.transform(texts))
            if len(data.labels) == 2:
                # `as_logits` gave each label half of the one margin.
                margins = margins * 2
            has_text = np.array([bool(text) for text in texts])
            logits += log_expit(margins) * has_text[:, None]
        return logits

    return score


def _has_best_answer(event: Event) -> bool:
    return bool(getattr(event, "best_answer", None))


def _vectorizer(features: str, tagger: str) -> Any:
    words = CountVectorizer(token_pattern=_TOKEN_PATTERN)
    characters = CountVectorizer(analyzer="char", ngram_range=(3, 3))
    vectorizers = {
        "char": characters,
        "word": words,
        "word+char": make_union(words, characters),
        "word-ngram": CountVectorizer(token_pattern=_TOKEN_PATTERN, ngram_range=(1, 3)),
        "word-pos": CountVectorizer(analyzer=lambda text: mixed_ngrams(_words_and_tags(text, tagger))),
    }
    return vectorizers[features]


@lru_cache(maxsize=50_000)
def _words_and_tags(text: str, tagger: str) -> list[tuple[str, str]]:
    tokens = load_tagger(tagger, TAGS)(text)
    return [(token.lower_, token.tag_) for token in tokens if not token.is_space]


def mixed_ngrams(words_and_tags: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Yield the 1- to 3-grams in which each position is a word or its tag."""
    for size in (1, 2, 3):
        for start in range(len(words_and_tags) - size + 1):
            for ngram in itertools.product(*words_and_tags[start : start + size]):
                yield " ".join(ngram)


def _fit_views(matrices: Sequence[Matrix], rows: Rows, targets: NDArray[np.intp]) -> list[Any]:
    models = []
    for matrix in matrices:
        model = LinearSVC(C=1, max_iter=3000, random_state=0)
        models.append(model.fit(matrix[rows], targets[rows]))
    return models


def _margins(model: Any, matrix: Matrix) -> NDArray[np.float64]:
    return as_logits(model.decision_function(matrix))


def _cotrain(matrices: Sequence[Matrix], given_targets: NDArray[np.intp], seed: int) -> _Labeling:
    """Label more rows in each round, and return those that had labels in the best round."""
    targets = given_targets.copy()
    given_rows = np.flatnonzero(targets != _NO_LABEL)
    validation_size = max(1, len(given_rows) // 10)
    validation_rows = np.random.default_rng(seed).permutation(given_rows)[:validation_size]

    best_accuracies = np.zeros(len(matrices))
    best_rows = given_rows
    rounds_without_gain = 0
    for _ in range(_MAX_ROUNDS + 1):
        labeled_rows = np.flatnonzero(targets != _NO_LABEL)
        models = _fit_views(matrices, np.setdiff1d(labeled_rows, validation_rows), targets)
        accuracies = _accuracies(models, matrices, validation_rows, targets)
        if (accuracies >= best_accuracies + _MIN_GAIN).any():
            best_accuracies = np.maximum(accuracies, best_accuracies)
            best_rows = labeled_rows
            rounds_without_gain = 0
        else:
            rounds_without_gain += 1
        if rounds_without_gain >= _PATIENCE or len(labeled_rows) == len(targets):
            break
        targets = _with_picked_labels(models, matrices, targets)
    return _Labeling(best_rows, targets)


def _accuracies(
    models: Sequence[Any], matrices: Sequence[Matrix], rows: Rows, targets: NDArray[np.intp]
) -> NDArray[np.float64]:
    accuracies = []
    for model, matrix in zip(models, matrices, strict=True):
        accuracies.append(model.score(matrix[rows], targets[rows]))
    return np.array(accuracies)


def _with_picked_labels(
    models: Sequence[Any], matrices: Sequence[Matrix], targets: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Let each view label the rows that it is surest of. A row that they label differently stays unlabeled."""
    unlabeled_rows = np.flatnonzero(targets == _NO_LABEL)
    known_targets = targets[targets != _NO_LABEL]
    label_shares = np.bincount(known_targets) / len(known_targets)
    picks_by_view = []
    for model, matrix in zip(models, matrices, strict=True):
        picks_by_view.append(_most_confident(_margins(model, matrix[unlabeled_rows]), label_shares))

    question_picks, answer_picks = picks_by_view
    new_targets = targets.copy()
    for position, label in (question_picks | answer_picks).items():
        if question_picks.get(position, label) == label:
            new_targets[unlabeled_rows[position]] = label
    return new_targets


def _most_confident(margins: NDArray[np.float64], label_shares: NDArray[np.float64]) -> dict[int, int]:
    """Pick rows and their labels, with each label getting its share of the picks."""
    predicted = margins.argmax(axis=1)
    label_by_row = {}
    for label, share in enumerate(label_shares):
        rows = np.flatnonzero(predicted == label)
        surest_first = rows[(-margins[rows, label]).argsort()]
        pick_count = round(_PICKS_PER_ROUND * share)
        for row in surest_first[:pick_count].tolist():
            label_by_row[row] = label
    return label_by_row
