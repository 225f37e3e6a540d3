"""The linear model: an SVM for each label, on TF-IDF of words, word pairs and character n-grams."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from subtone_training.data.tagged_texts import TaggedTexts, words_in_parts
from subtone_workers.core.runners.cascade.linear import SparseLinear, TermWeighting, terms_of
from subtone_workers.core.runners.scores import Floats
from subtone_workers.core.text.hash_index import HashIndex
from subtone_workers.runtime.progress import steps

_MOST_TERMS = 300_000
_MOST_WEIGHTS = 4_000_000
_TEXTS_FOR_DROPPING_RARE_TERMS = 3000
_MOST_WORK = 4 * 10**9
"""Characters times labels. It takes a few minutes."""
_ABSENT_LABEL_MARGIN = -1.0


def fit_linear(data: TaggedTexts, seed: int) -> SparseLinear:
    """Return a model whose logits are the SVMs' margins. Only each label's largest weights are kept."""
    weighting = fit_weighting(data.texts)
    matrix = term_matrix(data.texts, weighting)
    has_label = data.has_label.tocsc()
    weights_per_label = _MOST_WEIGHTS // len(data.labels)
    rows = []
    bias = []
    for label in steps(range(len(data.labels)), "Fitting the linear model"):
        weights, intercept = _fit_svm(matrix, has_label[:, label].toarray().ravel(), seed)
        if np.count_nonzero(weights) > weights_per_label:
            smallest_kept = np.partition(np.abs(weights), -weights_per_label)[-weights_per_label]
            weights[np.abs(weights) < smallest_kept] = 0
        rows.append(sparse.csr_matrix(weights))
        bias.append(intercept)
    by_term = sparse.vstack(rows).T.tocsr()
    return SparseLinear(
        weighting,
        offsets=by_term.indptr.astype(np.int32),
        labels=by_term.indices.astype(np.int16),
        weights=by_term.data.astype(np.float32),
        bias=np.array(bias, np.float32),
    )


def is_affordable(data: TaggedTexts) -> bool:
    return sum(map(len, data.texts)) * len(data.labels) <= _MOST_WORK


def linear_logits(model: SparseLinear, texts: Sequence[str]) -> Floats:
    return np.concatenate([model.logits(words) for words in words_in_parts(texts)])


def _fit_svm(matrix: Any, has_label: Any, seed: int) -> tuple[Any, float]:
    if has_label.all() or not has_label.any():
        return np.zeros(matrix.shape[1]), -_ABSENT_LABEL_MARGIN if has_label.all() else _ABSENT_LABEL_MARGIN
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = LinearSVC(dual=True, tol=0.05, max_iter=100, random_state=seed).fit(matrix, has_label)
    return svm.coef_[0], float(svm.intercept_[0])


def fit_weighting(texts: Sequence[str]) -> TermWeighting:
    distinct_in_each_text = []
    for words in words_in_parts(texts):
        terms = terms_of(words)
        # Adding the text's number keeps a term apart from itself in other texts, and from every other term.
        _, first_places = np.unique(terms.hashes + terms.texts.astype(np.uint64), return_index=True)
        distinct_in_each_text.append(terms.hashes[first_places])
    hashes, text_counts = np.unique(np.concatenate(distinct_in_each_text), return_counts=True)

    fewest_texts = 2 if len(texts) > _TEXTS_FOR_DROPPING_RARE_TERMS else 1
    commonest_first = np.argsort(-text_counts, kind="stable")[:_MOST_TERMS]
    chosen = commonest_first[text_counts[commonest_first] >= fewest_texts]
    index = HashIndex(hashes[chosen])
    idf = 1 + np.log((1 + len(texts)) / (1 + text_counts[chosen][index.kept_rows]))
    return TermWeighting(index, np.concatenate([[0], idf]).astype(np.float32))


def term_matrix(texts: Sequence[str], weighting: TermWeighting) -> Any:
    parts = []
    for words in words_in_parts(texts):
        found = weighting.weigh(words)
        shape = (len(words.lengths), len(weighting.index))
        parts.append(sparse.csr_matrix((found.values, (found.texts, found.terms)), shape))
    return sparse.vstack(parts, "csr")
