"""Judges each article on an issue against those before it."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from subtone_schemas.features import ChangeMethod
from subtone_workers.core.runners.change.traits import WORD, Traits

_NEIGHBORS = 5
_ARTICLES_KEPT = 20
_MEMORY = 200
_FLAGGED = 0.2
_RETOLD = 0.5
_ALPHA = 0.95

Factors = dict[str, float]


def graph_cut(article: Traits, neighbors: Sequence[Traits], usual_negative: float) -> float:
    """The paper's closed form: A - B for an article with at least its neighbors' figures, and otherwise 1."""

    def tie(verbs: float, organizations: float) -> float:
        return 1 / math.sqrt((1 + verbs**2) * (1 + organizations**2))

    more_figures = article.figures - fmean(each.figures for each in neighbors)
    if more_figures < 0:
        return 1
    theirs = tie(fmean(each.verbs for each in neighbors), fmean(each.organizations for each in neighbors))
    ours = tie(article.verbs, article.organizations) * article.negative
    return ours - _ALPHA * math.sqrt(more_figures) * theirs * usual_negative


def _compare(article: Traits, earlier: Sequence[Traits]) -> tuple[NDArray[Any], ...]:
    """Return the TF-IDF cosine with each earlier article, the words shared with it, and its number of words."""
    texts = [np.frombuffer(each.words, WORD) for each in (article, *earlier)]
    words, rows = np.concatenate(texts), np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    _, columns, spread = np.unique(words["hash"], return_inverse=True, return_counts=True)
    weights = (1 + np.log(words["count"], dtype=np.float64)) * (1 + np.log((1 + len(texts)) / (1 + spread)))[columns]
    own = np.zeros(len(spread))
    own[columns[rows == 0]] = weights[rows == 0]
    dots, squares, shared, sizes = (
        np.bincount(rows, values, len(texts))
        for values in (weights * own[columns], weights**2, own[columns] > 0, np.ones(len(rows)))
    )
    return (dots / np.maximum(1e-9, np.sqrt(squares * squares[0])))[1:], shared[1:], sizes[1:]


class Story(msgspec.Struct):
    """One issue's latest articles, and running means over about its last 200."""

    articles: dict[str, Traits] = {}
    count: int = 0
    usual_new: float = 0
    usual_negative: float = 0
    novelties: list[float] = []

    def judge(self, article_id: str, article: Traits, method: ChangeMethod) -> tuple[bool, Factors]:
        """An issue's first article is a change. An edit is not compared with its own earlier version."""
        self.articles.pop(article_id, None)
        earlier = list(self.articles.values())
        self.articles = dict([*self.articles.items(), (article_id, article)][-_ARTICLES_KEPT:])
        if not earlier:
            return True, {}
        factors = self._factors(article, earlier)
        if method == "graph-cut":
            return factors["score"] > 0, factors
        novelty = {
            "fresh": -factors["jaccard"],
            "cosine": -factors["cosine"],
            "jaccard": -factors["jaccard"],
            "new-words": factors["new_words"],
            "new-share": factors["new_share"],
        }[method]
        if method == "fresh" and factors["nearest_cosine"] > _RETOLD:
            return False, factors
        self.novelties = [*self.novelties, novelty][-_MEMORY:]
        return bool(novelty > np.quantile(self.novelties, 1 - _FLAGGED)), factors

    def _factors(self, article: Traits, earlier: Sequence[Traits]) -> Factors:
        cosines, shared, sizes = _compare(article, earlier)
        size, shared, sizes = len(article.words) // WORD.itemsize, shared[-_NEIGHBORS:], sizes[-_NEIGHBORS:]
        new = float(size - shared.mean())
        self.count = min(self.count + 1, _MEMORY)
        self.usual_new += (new - self.usual_new) / self.count
        self.usual_negative += (article.negative - self.usual_negative) / self.count
        cut = graph_cut(article, earlier[-_NEIGHBORS:], self.usual_negative)
        factors = {
            "score": (new - self.usual_new) * cut,
            "novelty": new - self.usual_new,
            "cut": cut,
            "verbs": article.verbs,
            "organizations": article.organizations,
            "figures": article.figures,
            "negative": article.negative,
            "new_words": new,
            "new_share": new / max(1, size),
            "jaccard": (shared / np.maximum(1, size + sizes - shared)).mean(),
            "cosine": cosines[-_NEIGHBORS:].mean(),
            "nearest_cosine": cosines.max(),
        }
        return {name: float(f"{value:.4g}") for name, value in factors.items()}
