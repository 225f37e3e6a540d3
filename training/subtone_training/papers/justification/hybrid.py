"""The paper's hybrid classifier, its four baselines and its claimless variant."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations
from typing import Literal

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from subtone_training.data.marked_posts import Example, Finder, Links, overlap
from subtone_training.papers.justification.indicators import Where, WordPairs, content_words, mine_pairs, ngrams
from subtone_workers.core.runners.pairs.arguments import Part, split
from subtone_workers.core.runners.scores import Floats

Match = Literal["unigram", "ordered", "unordered"]
Describe = Callable[[list[str]], Iterable[str]]
"""Names the binary features of a sentence's words."""
_REACH = 4
_MOST_A_CLAIM = 2
_MIN_WORD_COUNT = 6


@dataclass(frozen=True)
class Resources:
    """What the paper takes from outside the labeled posts."""

    indicators: Sequence[str]
    texts: Callable[[], Iterable[str]]
    min_count: int


def pair_matcher(pairs: WordPairs, match: Match) -> Describe:
    """A sentence has an indicator's feature if it matches any of that indicator's pairs."""
    index: dict[object, set[str]] = defaultdict(set)
    for indicator, known in pairs.items():
        for pair in known:
            for key in {"unigram": pair, "ordered": [pair], "unordered": [pair, pair[::-1]]}[match]:
                index[key].add(f"pairs of {indicator}")

    def describe(words: list[str]) -> set[str]:
        content = content_words(words)
        return {
            name for key in (content if match == "unigram" else combinations(content, 2)) for name in index.get(key, ())
        }

    return describe


def _near(example: Example) -> list[tuple[Part, Part]]:
    claims, others = ([part for part in example.parts if part.is_claim == wanted] for wanted in (True, False))
    return [(claim, part) for claim in claims for part in others if abs(part.sentence - claim.sentence) <= _REACH]


def _by_rule(accepts: Callable[[Part, Part], bool]) -> Callable[[list[Example]], Finder]:
    return lambda _: lambda examples: [[(c.span, p.span) for c, p in _near(e) if accepts(c, p)] for e in examples]


class _Bayes:
    """Naive Bayes with a Gaussian length, and Bernoulli features otherwise."""

    def __init__(self, features: list[list[str]], lengths: list[int] | None, targets: list[bool]) -> None:
        self._vectorizer = CountVectorizer(analyzer=lambda names: ["always", *names], binary=True)
        self._binary = BernoulliNB().fit(self._vectorizer.fit_transform(features), targets)
        self._length = GaussianNB(priors=[0.5, 0.5]).fit(np.c_[lengths], targets) if lengths else None

    def log_odds(self, features: list[list[str]], lengths: list[int]) -> Floats:
        if not features:
            return np.zeros(0)
        joint = self._binary.predict_joint_log_proba(self._vectorizer.transform(features))
        joint += self._length.predict_joint_log_proba(np.c_[lengths]) if self._length else 0
        return np.asarray(joint[:, 1] - joint[:, 0])


def fit_hybrid(describe: Describe, examples: list[Example]) -> Finder:
    def inputs(near: list[tuple[Part, Part]]) -> tuple[list[list[str]], list[int]]:
        features = [["after"] * (part.span > claim.span) + [*describe(part.words)] for claim, part in near]
        return features, [len(part.words) for _, part in near]

    targets = [example.supports(claim.span, part.span) for example in examples for claim, part in _near(example)]
    model = _Bayes(*inputs([pair for example in examples for pair in _near(example)]), targets)
    # Few candidates are justifications, so at even odds it would accept almost none. Both classes get an equal prior.
    prior = np.log(np.mean(targets) / (1 - np.mean(targets)))

    def find(example: Example) -> Links:
        near, accepted = _near(example), defaultdict(list)
        odds = model.log_odds(*inputs(near)) - prior
        for row in sorted(np.flatnonzero(odds > 0), key=lambda row: (-odds[row], row)):
            accepted[near[row][0].span].append(near[row][1].span)
        return [(claim, part) for claim, parts in accepted.items() for part in parts[:_MOST_A_CLAIM]]

    return lambda scored: [find(example) for example in scored]


def _fit_with_words(examples: list[Example]) -> Finder:
    counts = Counter(word for example in examples for part in example.parts for word in part.words)
    return fit_hybrid(lambda words: [word for word in words if counts[word] >= _MIN_WORD_COUNT], examples)


def claimless(describe: Describe | None, taught: list[Example], scored: list[Example]) -> list[tuple[bool, bool]]:
    """Return whether each whole sentence is a justification, and whether it is taken for one."""

    def rows(examples: list[Example]) -> tuple[list[list[str]], list[bool]]:
        found = [(e, part) for e in examples for part in split(e.post.body or "")]
        truth = [any(overlap(part.span, premise) for _, premise in e.links) for e, part in found]
        return [[*describe(part.words)] if describe else [] for _, part in found], truth

    (features, targets), (unseen, truth) = rows(taught), rows(scored)
    odds = _Bayes(features, None, targets).log_odds(unseen, []) - np.log(np.mean(targets) / (1 - np.mean(targets)))
    return list(zip(truth, ((odds > 0) | (describe is None)).tolist(), strict=True))


class Paper:
    """The paper's systems, by name. Word pairs are mined once, when first needed."""

    def __init__(self, resources: Resources) -> None:
        @cache
        def pairs(where: Where) -> WordPairs:
            return mine_pairs(resources.texts(), resources.indicators, where, resources.min_count)

        self.matcher = cache(lambda where, match: pair_matcher(pairs(where), match))
        self._indicators = set(resources.indicators)
        self.systems: dict[str, Callable[[list[Example]], Finder]] = {
            "next-sentence": _by_rule(lambda claim, part: part.sentence == claim.sentence + 1),
            "heuristic": _by_rule(lambda claim, part: True),
            "hybrid": partial(fit_hybrid, lambda words: ()),
            "hybrid-words": _fit_with_words,
            "hybrid-indicators": partial(fit_hybrid, self._indicators_in),
            "hybrid-unigram": self._with_pairs("sides", "unigram"),
            "hybrid-anywhere-ordered": self._with_pairs("anywhere", "ordered"),
            "hybrid-anywhere-unordered": self._with_pairs("anywhere", "unordered"),
            "hybrid-sides-ordered": self._with_pairs("sides", "ordered"),
            "hybrid-sides-unordered": self._with_pairs("sides", "unordered"),
            "hybrid-sides-unordered-indicators": partial(
                fit_hybrid, lambda words: [*self.matcher("sides", "unordered")(words), *self._indicators_in(words)]
            ),
        }

    def _with_pairs(self, where: Where, match: Match) -> Callable[[list[Example]], Finder]:
        return lambda examples: fit_hybrid(self.matcher(where, match), examples)

    def _indicators_in(self, words: list[str]) -> list[str]:
        return [ngram for *_, ngram in ngrams(words) if ngram in self._indicators]
