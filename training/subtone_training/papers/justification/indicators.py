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
WordPairs = dict[str, set[tuple[str, str]]]

PUBLISHED = """as a, just as, comes from the same, although, even while, on the other hand, because, as a result, which
in turn, despite, regardless of, even if, largely because of, as a result of, but the, but it is the, attests, this
year, according to, including, for instance, among the, in addition, to comment on the, trying to, in order to, so as
to see, because it is, to find a way, resulting, because of""".replace("\n", " ").split(", ")
"""The 31 of the paper's 69 that it prints."""
CONNECTIVES = ["therefore", "since", "however", "whereas", "due to", "so that", "for example"]
# GUM's relations that come closest to the paper's twelve from the RST Treebank.
_ARGUING = ("adversative", "causal", "explanation", "purpose")
_PRONOUNS = {"i", "you", "he", "she", "we", "they", "it", "your"}
_MIN_SCORE = 0.004
_MIN_LIFT = 4
_MIN_INSTANCES = 8
_LONGEST = 5
_LONGEST_SENTENCE = 60


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


def content_words(words: Iterable[str]) -> list[str]:
    return [word for word in words if word not in ENGLISH_STOP_WORDS and len(word) > 1]


def ngrams(words: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    for start in range(len(words)):
        for end in range(start + 1, min(len(words), start + _LONGEST) + 1):
            yield start, end, " ".join(words[start:end])


def mine_indicators(instances: Iterable[tuple[str, str]]) -> list[str]:
    """Return the n-grams that mark a relation, given each instance's relation and text."""
    by_relation: dict[str, Counter[str]] = defaultdict(Counter)
    sizes, overall, openings = Counter[str](), Counter[str](), Counter[str]()
    for relation, text in instances:
        found = {ngram for *_, ngram in ngrams(words_of(text))}
        by_relation[relation].update(found)
        overall.update(found)
        openings.update(ngram for start, _, ngram in ngrams(words_of(text)[:_LONGEST]) if start == 0)
        sizes[relation] += 1
    chosen, total = set(), sizes.total()
    for relation, counts in by_relation.items():
        # The paper's bar of 0.004 fits a total over the n-grams that recur.
        mass = sum(count for count in counts.values() if count > 1)
        for ngram, count in counts.items() if relation.startswith(_ARGUING) else ():
            is_frequent = count >= _MIN_INSTANCES and count / mass * math.log(total / overall[ngram]) >= _MIN_SCORE
            # The authors struck out ambiguous and topical phrases by hand. These rules stand in for that.
            is_telling = count / sizes[relation] >= _MIN_LIFT * overall[ngram] / total
            opens = 2 * openings[ngram] >= overall[ngram] and _PRONOUNS.isdisjoint(ngram.split())
            if is_frequent and is_telling and opens:
                chosen.add(ngram)
    return sorted(chosen)


def mine_pairs(texts: Iterable[str], indicators: Iterable[str], where: Where, min_count: int) -> WordPairs:
    """Return each indicator's ordered pairs of content words, from the sentences that hold it."""
    counts: dict[str, Counter[tuple[str, str]]] = {indicator: Counter() for indicator in indicators}
    first_words = {indicator.split()[0] for indicator in counts}
    for words in (words_of(text[start:end]) for text in texts for start, end in sentence_spans(text)):
        for start in (n for n, word in enumerate(words) if word in first_words and len(words) <= _LONGEST_SENTENCE):
            for end in range(start + 1, min(len(words), start + _LONGEST) + 1):
                if (pairs := counts.get(" ".join(words[start:end]))) is not None:
                    left, right = content_words(words[:start]), content_words(words[end:])
                    pairs.update(set(product(left, right) if where == "sides" else combinations(left + right, 2)))
    return {name: {pair for pair, count in pairs.items() if count >= min_count} for name, pairs in counts.items()}
