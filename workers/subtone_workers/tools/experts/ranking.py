"""Ranks authors from a fitted model. Nothing here needs the extra, so a query starts quickly."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from subtone_workers.core.text.tokens import spell_out
from subtone_workers.tools.experts.bylines import author_key

Network = Literal["news", "policy"]
Weights = NDArray[np.floating]
_EVIDENCE = 3
_PLURAL = re.compile(r"(?<=..)ies$|(?:(?<=x)|(?<=ss|sh|ch))es$|(?<=..[^suia])(?<!^new)s$")


class Credit(msgspec.Struct, array_like=True, gc=False):
    """An article, and who wrote it."""

    id: str
    title: str | None
    outlet: str | None
    url: str | None
    authors: list[str]
    network: Network


class Evidence(msgspec.Struct):
    id: str
    title: str | None
    outlet: str | None
    url: str | None
    weight: float


class Expert(msgspec.Struct):
    """`score` is about how many of the author's `written` articles are on the topic."""

    author: str
    score: float
    written: int
    articles: list[Evidence]


def words_of(text: str) -> list[str]:
    """Return the words, with plain plurals made singular."""
    words = spell_out([(None, text)]).replace(b"\xff", b"").replace(b"\xfe", b"").decode().split()
    return [_singular(word) for word in words if len(word) > 1 and not word.isdigit()]


@lru_cache(maxsize=2**16)
def _singular(word: str) -> str:
    return _PLURAL.sub(lambda ending: "y" if ending[0] == "ies" else "", word)


@dataclass(frozen=True)
class Topics:
    vocabulary: Sequence[str]
    by_word: Weights
    """How often each word was drawn from each topic."""
    by_document: Weights

    def unknown(self, query: str) -> list[str]:
        return [word for word in query.split() if not set(words_of(word)).intersection(self.vocabulary)]

    def of_query(self, query: str) -> Weights | None:
        """Return the chance that each topic would produce the query's words, or None if all are unknown."""
        wanted = set(words_of(query))
        if not (rows := [row for row, word in enumerate(self.vocabulary) if word in wanted]):
            return None
        totals = self.by_word.sum(axis=0, dtype=np.float64)
        likelihood = np.log((self.by_word[rows] + 0.01) / (totals + 0.01 * len(self.vocabulary))).sum(axis=0)
        chances = np.exp(likelihood - likelihood.max())
        return np.asarray(chances / chances.sum())

    def relevance(self, chances: Weights) -> Weights:
        """Return each document's share of these topics."""
        return np.asarray(self.by_document @ chances / np.maximum(1e-9, self.by_document.sum(axis=1)))

    def top_words(self, chances: Weights, count: int) -> list[str]:
        return [self.vocabulary[row] for row in (-(self.by_word @ chances)).argsort()[:count]]


def rank(
    credits: Sequence[Credit], relevance: Weights, network: Network, top: int, erased: Collection[str] = ()
) -> list[Expert]:
    """An author's score is the sum over their articles."""
    weights, by_name = relevance.tolist(), defaultdict(list)
    for row, credit in enumerate(credits):
        for name in credit.authors if credit.network == network and credit.id not in erased else ():
            by_name[name].append(row)
    rows_of, shown = defaultdict[str, list[int]](list), {}
    for name in sorted(by_name, key=lambda name: (len(by_name[name]), name)):
        rows_of[key := author_key(name)] += by_name[name]
        shown[key] = name
    scores = {key: sum(weights[row] for row in rows) for key, rows in rows_of.items()}
    experts = []
    for key in sorted((key for key in scores if scores[key] >= 0.005), key=lambda key: (-scores[key], key))[:top]:
        best = [(credits[row], weights[row]) for row in sorted(rows_of[key], key=lambda row: -weights[row])[:_EVIDENCE]]
        evidence = [Evidence(c.id, c.title, c.outlet, c.url, round(weight, 3)) for c, weight in best if weight >= 0.001]
        experts.append(Expert(shown[key], round(scores[key], 2), len(rows_of[key]), evidence))
    return experts
