"""A fitted topic model, and how a query maps to its topics and documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from subtone_workers.tools.experts.words import words_of

Weights = NDArray[np.floating]

BETA = 0.01
"""The Dirichlet prior of each topic's words."""
_SMALLEST_LENGTH = 1e-9
"""Keeps an empty document from dividing by zero."""


@dataclass(frozen=True)
class Topics:
    vocabulary: Sequence[str]
    by_word: Weights
    """How often each word was drawn from each topic."""
    by_document: Weights
    """How many of each document's words were drawn from each topic."""

    def unknown_words(self, query: str) -> list[str]:
        """Return the query's words that are not in the vocabulary, as they were typed."""
        return [typed for typed in query.split() if set(words_of(typed)).isdisjoint(self.vocabulary)]

    def query_topics(self, query: str) -> Weights | None:
        """Return the probability that each topic would produce the query's words, or None if all are unknown."""
        rows = vocabulary_rows(self.vocabulary, query)
        if not rows:
            return None
        topic_sizes = self.by_word.sum(axis=0, dtype=np.float64)
        word_probabilities = (self.by_word[rows] + BETA) / (topic_sizes + BETA * len(self.vocabulary))
        log_likelihoods = np.log(word_probabilities).sum(axis=0)
        likelihoods = np.exp(log_likelihoods - log_likelihoods.max())
        return np.asarray(likelihoods / likelihoods.sum())

    def relevance(self, query_topics: Weights) -> Weights:
        """Return the share of each document that is on these topics."""
        lengths = np.maximum(_SMALLEST_LENGTH, self.by_document.sum(axis=1))
        return np.asarray(self.by_document @ query_topics / lengths)

    def top_words(self, query_topics: Weights, count: int) -> list[str]:
        word_weights = self.by_word @ query_topics
        heaviest_first = (-word_weights).argsort()
        return [self.vocabulary[row] for row in heaviest_first[:count]]


def vocabulary_rows(vocabulary: Sequence[str], query: str) -> list[int]:
    """Return where in the vocabulary the query's words are."""
    query_words = set(words_of(query))
    return [row for row, word in enumerate(vocabulary) if word in query_words]
