"""The paper's hybrid classifier, its four baselines and its claimless variant."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from typing import Literal, NamedTuple

import numpy as np

from subtone_schemas.events import Span
from subtone_training.data.marked_posts import Finder, Links, MarkedPost, overlap
from subtone_training.papers.justification.indicators import Where, WordPairs, content_words, mine_pairs, ngrams
from subtone_training.papers.justification.naive_bayes import Features, NaiveBayes
from subtone_workers.core.runners.pairs.parts import Part, split_post

Match = Literal["unigram", "ordered", "unordered"]
Featurizer = Callable[[list[str]], Iterable[str]]
"""Names the binary features of a sentence's words."""
System = Callable[[list[MarkedPost]], Finder]
"""Trains a method on marked posts."""

_MAX_SENTENCE_DISTANCE = 4
_MAX_JUSTIFICATIONS_PER_CLAIM = 2
_MIN_WORD_COUNT = 6


@dataclass(frozen=True)
class Resources:
    """What the paper takes from outside the labeled posts."""

    indicators: Sequence[str]
    texts: Callable[[], Iterable[str]]
    """Returns the texts to mine word pairs from."""
    min_count: int


class _Candidate(NamedTuple):
    """A claim, and a text near it that may justify it."""

    claim: Part
    text: Part


class SentencePrediction(NamedTuple):
    is_justification: bool
    is_predicted: bool


def pair_matcher(pairs: WordPairs, match: Match) -> Featurizer:
    """Give a sentence an indicator's feature if it matches any of that indicator's word pairs."""
    features_by_key: dict[object, set[str]] = defaultdict(set)
    for indicator, indicator_pairs in pairs.items():
        for first, second in indicator_pairs:
            for key in _keys_of_pair(first, second, match):
                features_by_key[key].add(f"pairs of {indicator}")

    def featurize(words: list[str]) -> set[str]:
        content = content_words(words)
        keys = content if match == "unigram" else combinations(content, 2)
        features: set[str] = set()
        for key in keys:
            features.update(features_by_key.get(key, ()))
        return features

    return featurize


def _keys_of_pair(first: str, second: str, match: Match) -> list[object]:
    if match == "unigram":
        return [first, second]
    if match == "ordered":
        return [(first, second)]
    return [(first, second), (second, first)]


def _candidates(example: MarkedPost) -> list[_Candidate]:
    claims = [part for part in example.parts if part.is_claim]
    texts = [part for part in example.parts if not part.is_claim]
    candidates = []
    for claim, text in product(claims, texts):
        if abs(text.sentence - claim.sentence) <= _MAX_SENTENCE_DISTANCE:
            candidates.append(_Candidate(claim, text))
    return candidates


def _for_each_post(find_links: Callable[[MarkedPost], Links]) -> Finder:
    return lambda examples: [find_links(example) for example in examples]


def _rule_system(accepts: Callable[[_Candidate], bool]) -> System:
    """Return a system that learns nothing."""

    def find_links(example: MarkedPost) -> Links:
        accepted = filter(accepts, _candidates(example))
        return [(claim.span, text.span) for claim, text in accepted]

    return lambda _: _for_each_post(find_links)


def _is_next_sentence(candidate: _Candidate) -> bool:
    return candidate.text.sentence == candidate.claim.sentence + 1


def _features_of(candidates: list[_Candidate], featurize: Featurizer) -> list[Features]:
    all_features = []
    for claim, text in candidates:
        features = list(featurize(text.words))
        if text.span > claim.span:
            features.append("after")
        all_features.append(features)
    return all_features


def _lengths_of(candidates: list[_Candidate]) -> list[int]:
    return [len(candidate.text.words) for candidate in candidates]


def fit_hybrid(featurize: Featurizer, examples: list[MarkedPost]) -> Finder:
    """Train naive Bayes to choose among the texts near a claim, by their position, length and features."""
    training_candidates = []
    targets = []
    for example in examples:
        for candidate in _candidates(example):
            training_candidates.append(candidate)
            targets.append(example.supports(candidate.claim.span, candidate.text.span))
    model = NaiveBayes(_features_of(training_candidates, featurize), targets, _lengths_of(training_candidates))

    def find_links(example: MarkedPost) -> Links:
        candidates = _candidates(example)
        log_odds = model.log_odds(_features_of(candidates, featurize), _lengths_of(candidates))
        likeliest_first = np.argsort(-log_odds, kind="stable")
        accepted = [candidates[row] for row in likeliest_first if log_odds[row] > 0]
        return _first_links_of_each_claim(accepted)

    return _for_each_post(find_links)


def _first_links_of_each_claim(candidates: list[_Candidate]) -> Links:
    links_by_claim: dict[Span, Links] = defaultdict(list)
    for claim, text in candidates:
        links_by_claim[claim.span].append((claim.span, text.span))
    links = []
    for claim_links in links_by_claim.values():
        links += claim_links[:_MAX_JUSTIFICATIONS_PER_CLAIM]
    return links


def _fit_with_common_words(examples: list[MarkedPost]) -> Finder:
    counts = Counter[str]()
    for example in examples:
        for part in example.parts:
            counts.update(part.words)

    def featurize(words: list[str]) -> Features:
        return [word for word in words if counts[word] >= _MIN_WORD_COUNT]

    return fit_hybrid(featurize, examples)


class _Sentences(NamedTuple):
    features: list[Features]
    is_justification: list[bool]


def _whole_sentences(examples: list[MarkedPost], featurize: Featurizer) -> _Sentences:
    sentences = _Sentences(features=[], is_justification=[])
    for example in examples:
        for sentence in split_post(example.post.body or ""):
            sentences.features.append(list(featurize(sentence.words)))
            sentences.is_justification.append(any(overlap(sentence.span, premise) for _, premise in example.links))
    return sentences


def claimless(
    featurize: Featurizer | None, training: list[MarkedPost], validation: list[MarkedPost]
) -> list[SentencePrediction]:
    """Classify each whole sentence, without knowing the claims. With no featurizer, every sentence is accepted."""
    if featurize is None:
        sentences = _whole_sentences(validation, _no_features)
        predicted = [True] * len(sentences.features)
    else:
        training_sentences = _whole_sentences(training, featurize)
        model = NaiveBayes(training_sentences.features, training_sentences.is_justification)
        sentences = _whole_sentences(validation, featurize)
        predicted = (model.log_odds(sentences.features) > 0).tolist()
    return list(map(SentencePrediction, sentences.is_justification, predicted))


def _no_features(words: list[str]) -> Features:
    return []


class Paper:
    """The paper's systems, by name. Word pairs are mined once, when first needed."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._indicators = set(resources.indicators)
        self._pairs: dict[Where, WordPairs] = {}
        self._matchers: dict[tuple[Where, Match], Featurizer] = {}
        self.systems: dict[str, System] = {
            "next-sentence": _rule_system(_is_next_sentence),
            "heuristic": _rule_system(lambda candidate: True),
            "hybrid": partial(fit_hybrid, _no_features),
            "hybrid-words": _fit_with_common_words,
            "hybrid-indicators": partial(fit_hybrid, self._indicators_in),
            "hybrid-unigram": self._pair_system("sides", "unigram"),
            "hybrid-anywhere-ordered": self._pair_system("anywhere", "ordered"),
            "hybrid-anywhere-unordered": self._pair_system("anywhere", "unordered"),
            "hybrid-sides-ordered": self._pair_system("sides", "ordered"),
            "hybrid-sides-unordered": self._pair_system("sides", "unordered"),
            "hybrid-sides-unordered-indicators": partial(fit_hybrid, self._pairs_and_indicators_in),
        }

    def matcher(self, where: Where, match: Match) -> Featurizer:
        if where not in self._pairs:
            resources = self._resources
            self._pairs[where] = mine_pairs(resources.texts(), resources.indicators, where, resources.min_count)
        if (where, match) not in self._matchers:
            self._matchers[where, match] = pair_matcher(self._pairs[where], match)
        return self._matchers[where, match]

    def _pair_system(self, where: Where, match: Match) -> System:
        return lambda examples: fit_hybrid(self.matcher(where, match), examples)

    def _indicators_in(self, words: list[str]) -> Features:
        return [ngram for ngram in ngrams(words) if ngram in self._indicators]

    def _pairs_and_indicators_in(self, words: list[str]) -> Features:
        match_pairs = self.matcher("sides", "unordered")
        return [*match_pairs(words), *self._indicators_in(words)]
