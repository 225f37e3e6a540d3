"""Ranks authors by how much of their writing is on a topic."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec

from subtone_workers.tools.experts.bylines import author_key
from subtone_workers.tools.experts.credits import Credit, Network
from subtone_workers.tools.experts.topics import Weights

_LOWEST_SCORE = 0.005
_MOST_EVIDENCE = 3
_LOWEST_EVIDENCE_WEIGHT = 0.001


class Evidence(msgspec.Struct):
    """One of an author's articles. `weight` is the share of it that is on the topic."""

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


@dataclass
class _Author:
    name: str
    rows: list[int]
    """Where the author's articles are in the credits."""


def rank(
    credits: Sequence[Credit], relevance: Weights, network: Network, top: int, erased: Collection[str] = ()
) -> list[Expert]:
    """Return the network's top authors. An author's score is the sum of their articles' relevance."""
    weights = relevance.tolist()
    authors = _merge_spellings(_rows_by_spelling(credits, network, erased))
    scores = {}
    for key, author in authors.items():
        score = sum(weights[row] for row in author.rows)
        if score >= _LOWEST_SCORE:
            scores[key] = score

    best_first = sorted(scores, key=lambda key: (-scores[key], key))
    experts = []
    for key in best_first[:top]:
        author = authors[key]
        evidence = _evidence(author, credits, weights)
        experts.append(Expert(author.name, round(scores[key], 2), len(author.rows), evidence))
    return experts


def _rows_by_spelling(credits: Sequence[Credit], network: Network, erased: Collection[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, credit in enumerate(credits):
        if credit.network != network or credit.id in erased:
            continue
        for spelling in credit.authors:
            rows[spelling].append(row)
    return rows


def _merge_spellings(rows_by_spelling: dict[str, list[int]]) -> dict[str, _Author]:
    """Return the authors by `author_key`, each under the commonest spelling of their name."""
    rarest_first = sorted(rows_by_spelling, key=lambda spelling: (len(rows_by_spelling[spelling]), spelling))
    authors: dict[str, _Author] = {}
    for spelling in rarest_first:
        author = authors.setdefault(author_key(spelling), _Author(spelling, []))
        author.name = spelling
        author.rows += rows_by_spelling[spelling]
    return authors


def _evidence(author: _Author, credits: Sequence[Credit], weights: Sequence[float]) -> list[Evidence]:
    heaviest_first = sorted(author.rows, key=lambda row: -weights[row])
    evidence = []
    for row in heaviest_first[:_MOST_EVIDENCE]:
        if weights[row] >= _LOWEST_EVIDENCE_WEIGHT:
            credit = credits[row]
            evidence.append(Evidence(credit.id, credit.title, credit.outlet, credit.url, round(weights[row], 3)))
    return evidence
