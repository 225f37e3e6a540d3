"""Judges each article on an issue against those before it."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from subtone_schemas.command_settings import ChangeMethod
from subtone_workers.core.runners.change.traits import WORD, Traits

_NEIGHBORS = 5
_ARTICLES_KEPT = 20
_HISTORY_LENGTH = 200
_FLAGGED_FRACTION = 0.2
_RETOLD_COSINE = 0.5
_PAPER_ALPHA = 0.95
_SMALLEST_NORM = 1e-9

Factors = dict[str, float]


class ChangeVerdict(NamedTuple):
    is_change: bool
    factors: Factors


class _Comparison(NamedTuple):
    """Each array has an entry for each earlier article."""

    cosines: NDArray[Any]
    shared_words: NDArray[Any]
    distinct_words: NDArray[Any]


class Story(msgspec.Struct):
    """One issue's latest articles, and running means over about its last 200."""

    articles: dict[str, Traits] = {}
    count: int = 0
    usual_new: float = 0
    usual_negative: float = 0
    novelties: list[float] = []

    def judge(self, article_id: str, article: Traits, method: ChangeMethod) -> ChangeVerdict:
        """Tell whether an article moves the story on, and add it to the story.

        An issue's first article is a change. An edit is not compared with its own earlier version.
        """
        self.articles.pop(article_id, None)
        earlier = list(self.articles.values())
        self._keep(article_id, article)
        if not earlier:
            return ChangeVerdict(True, {})
        factors = self._measure(article, earlier)
        if method == "graph-cut":
            return ChangeVerdict(factors["score"] > 0, factors)
        if method == "fresh" and factors["nearest_cosine"] > _RETOLD_COSINE:
            return ChangeVerdict(False, factors)
        novelty = _novelty(factors, method)
        self.novelties = [*self.novelties, novelty][-_HISTORY_LENGTH:]
        threshold = np.quantile(self.novelties, 1 - _FLAGGED_FRACTION)
        return ChangeVerdict(bool(novelty > threshold), factors)

    def _keep(self, article_id: str, article: Traits) -> None:
        oldest_first = [*self.articles.items(), (article_id, article)]
        self.articles = dict(oldest_first[-_ARTICLES_KEPT:])

    def _measure(self, article: Traits, earlier: Sequence[Traits]) -> Factors:
        """Return the article's factors, and add it to the running means."""
        comparison = _compare(article, earlier)
        own_words = len(article.words) // WORD.itemsize
        shared_words = comparison.shared_words[-_NEIGHBORS:]
        words_in_either = own_words + comparison.distinct_words[-_NEIGHBORS:] - shared_words
        new_words = float(own_words - shared_words.mean())
        self._update_means(new_words, article.negative)
        novelty = new_words - self.usual_new
        cut = graph_cut(article, earlier[-_NEIGHBORS:], self.usual_negative)
        factors = {
            "score": novelty * cut,
            "novelty": novelty,
            "cut": cut,
            "verbs": article.verbs,
            "organizations": article.organizations,
            "figures": article.figures,
            "negative": article.negative,
            "new_words": new_words,
            "new_share": new_words / max(1, own_words),
            "jaccard": (shared_words / np.maximum(1, words_in_either)).mean(),
            "cosine": comparison.cosines[-_NEIGHBORS:].mean(),
            "nearest_cosine": comparison.cosines.max(),
        }
        return {name: float(f"{value:.4g}") for name, value in factors.items()}

    def _update_means(self, new_words: float, negative_sentences: int) -> None:
        self.count = min(self.count + 1, _HISTORY_LENGTH)
        self.usual_new += (new_words - self.usual_new) / self.count
        self.usual_negative += (negative_sentences - self.usual_negative) / self.count


def graph_cut(article: Traits, neighbors: Sequence[Traits], usual_negative: float) -> float:
    """The paper's closed form: A - B for an article with at least its neighbors' figures, and otherwise 1."""
    extra_figures = article.figures - fmean(neighbor.figures for neighbor in neighbors)
    if extra_figures < 0:
        return 1
    mean_verbs = fmean(neighbor.verbs for neighbor in neighbors)
    mean_organizations = fmean(neighbor.organizations for neighbor in neighbors)
    term_a = _edge_weight(article.verbs, article.organizations) * article.negative
    term_b = _PAPER_ALPHA * math.sqrt(extra_figures) * _edge_weight(mean_verbs, mean_organizations) * usual_negative
    return term_a - term_b


def _edge_weight(verbs: float, organizations: float) -> float:
    return 1 / math.sqrt((1 + verbs**2) * (1 + organizations**2))


def _novelty(factors: Factors, method: ChangeMethod) -> float:
    """Return the factor that the method ranks articles by, signed so that higher is newer."""
    novelty_by_method = {
        "fresh": -factors["jaccard"],
        "cosine": -factors["cosine"],
        "jaccard": -factors["jaccard"],
        "new-words": factors["new_words"],
        "new-share": factors["new_share"],
    }
    return novelty_by_method[method]


def _compare(article: Traits, earlier: Sequence[Traits]) -> _Comparison:
    """Compare words by a sparse TF-IDF matrix, with the article in row 0 and a column for each distinct word."""
    texts = [np.frombuffer(traits.words, WORD) for traits in (article, *earlier)]
    lengths = np.array([len(text) for text in texts])
    entries = np.concatenate(texts)
    rows = np.repeat(np.arange(len(texts)), lengths)
    _, columns, document_frequencies = np.unique(entries["hash"], return_inverse=True, return_counts=True)

    tf = 1 + np.log(entries["count"], dtype=np.float64)
    idf = 1 + np.log((1 + len(texts)) / (1 + document_frequencies))
    weights = tf * idf[columns]
    article_vector = np.zeros(len(idf))
    article_vector[columns[rows == 0]] = weights[rows == 0]
    article_weights = article_vector[columns]

    dot_products = np.bincount(rows, weights * article_weights, len(texts))
    squared_norms = np.bincount(rows, weights**2, len(texts))
    cosines = dot_products / np.maximum(_SMALLEST_NORM, np.sqrt(squared_norms * squared_norms[0]))
    shared_words = np.bincount(rows, article_weights > 0, len(texts))
    return _Comparison(cosines[1:], shared_words[1:], lengths[1:])
