"""Phrases that signal a rhetorical relation, and the word pairs that stand around them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import Literal

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from subtone_workers.core.text.sentences import sentence_spans

Where = Literal["sides", "anywhere"]
"""Whether a pair has one word on each side of its indicator, or its words may stand anywhere in the sentence."""
WordPairs = dict[str, set[tuple[str, str]]]
"""The ordered pairs of words of each indicator."""

PUBLISHED = [
    "as a", "just as", "comes from the same", "although", "even while", "on the other hand", "because", "as a result",
    "which in turn", "despite", "regardless of", "even if", "largely because of", "as a result of", "but the",
    "but it is the", "attests", "this year", "according to", "including", "for instance", "among the", "in addition",
    "to comment on the", "trying to", "in order to", "so as to see", "because it is", "to find a way", "resulting",
    "because of",
]  # fmt: skip
"""The 31 of the paper's 69 that it prints."""
CONNECTIVES = ["therefore", "since", "however", "whereas", "due to", "so that", "for example"]

# GUM's relations that come closest to the paper's twelve from the RST Treebank.
_ARGUING_RELATIONS = ("adversative", "causal", "explanation", "purpose")
_PRONOUNS = {"i", "you", "he", "she", "we", "they", "it", "your"}
_WORD = re.compile(r"[^\W\d_]+")
_MIN_TF_IDF = 0.004
_MIN_LIFT = 4
_MIN_INSTANCES = 8
_MAX_NGRAM_WORDS = 5
_MAX_SENTENCE_WORDS = 60


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def content_words(words: Iterable[str]) -> list[str]:
    return [word for word in words if word not in ENGLISH_STOP_WORDS and len(word) > 1]


def ngrams(words: Sequence[str]) -> Iterator[str]:
    for start in range(len(words)):
        yield from _ngrams_at(words, start)


def _ngrams_at(words: Sequence[str], start: int) -> Iterator[str]:
    """Yield the n-grams that begin at a word, from one word long upward."""
    last_end = min(len(words), start + _MAX_NGRAM_WORDS)
    for end in range(start + 1, last_end + 1):
        yield " ".join(words[start:end])


class _NgramCounts:
    """Counts the instances of relations that have each n-gram."""

    def __init__(self) -> None:
        self._instances_by_relation = Counter[str]()
        self._by_relation: dict[str, Counter[str]] = defaultdict(Counter)
        self._overall = Counter[str]()
        self._as_opening = Counter[str]()

    @property
    def relations(self) -> list[str]:
        return list(self._by_relation)

    def add(self, relation: str, words: list[str]) -> None:
        distinct_ngrams = set(ngrams(words))
        self._instances_by_relation[relation] += 1
        self._by_relation[relation].update(distinct_ngrams)
        self._overall.update(distinct_ngrams)
        self._as_opening.update(_ngrams_at(words, 0))

    def indicators_of(self, relation: str) -> Iterator[str]:
        counts = self._by_relation[relation]
        all_instances = self._instances_by_relation.total()
        # The paper's bar of 0.004 fits a total over the n-grams that recur.
        recurring_total = sum(count for count in counts.values() if count > 1)
        for ngram, count in counts.items():
            if count < _MIN_INSTANCES:
                continue
            overall_count = self._overall[ngram]
            tf_idf = count / recurring_total * math.log(all_instances / overall_count)
            # The authors struck out ambiguous and topical phrases by hand. These rules stand in for that.
            rate_in_relation = count / self._instances_by_relation[relation]
            is_specific = rate_in_relation >= _MIN_LIFT * overall_count / all_instances
            usually_opens = 2 * self._as_opening[ngram] >= overall_count
            has_no_pronoun = _PRONOUNS.isdisjoint(ngram.split())
            if tf_idf >= _MIN_TF_IDF and is_specific and usually_opens and has_no_pronoun:
                yield ngram


def mine_indicators(instances: Iterable[tuple[str, str]]) -> list[str]:
    """Return the n-grams that mark a relation, given each instance's relation and text."""
    counts = _NgramCounts()
    for relation, text in instances:
        counts.add(relation, words_of(text))
    indicators: set[str] = set()
    for relation in counts.relations:
        if relation.startswith(_ARGUING_RELATIONS):
            indicators.update(counts.indicators_of(relation))
    return sorted(indicators)


def mine_pairs(texts: Iterable[str], indicators: Iterable[str], where: Where, min_count: int) -> WordPairs:
    """Return each indicator's ordered pairs of content words, from the sentences that hold it."""
    pair_counts: dict[str, Counter[tuple[str, str]]] = {indicator: Counter() for indicator in indicators}
    first_words = {indicator.split()[0] for indicator in pair_counts}
    for words in _short_sentences(texts):
        for start, word in enumerate(words):
            if word not in first_words:
                continue
            for end, ngram in enumerate(_ngrams_at(words, start), start + 1):
                if ngram in pair_counts:
                    pair_counts[ngram].update(_pairs_around(words[:start], words[end:], where))

    frequent_pairs = {}
    for indicator, counts in pair_counts.items():
        frequent_pairs[indicator] = {pair for pair, count in counts.items() if count >= min_count}
    return frequent_pairs


def _short_sentences(texts: Iterable[str]) -> Iterator[list[str]]:
    for text in texts:
        for start, end in sentence_spans(text):
            words = words_of(text[start:end])
            if len(words) <= _MAX_SENTENCE_WORDS:
                yield words


def _pairs_around(words_before: list[str], words_after: list[str], where: Where) -> set[tuple[str, str]]:
    left = content_words(words_before)
    right = content_words(words_after)
    if where == "sides":
        return set(product(left, right))
    return set(combinations(left + right, 2))
