"""The collapsed Gibbs sampler of CBLDA. Needs the `linguistics` extra.

Each word's topic is drawn together with one token from one of its article's six contexts. The authors' program never
updates the context counts, so they teach it nothing; here they are kept like the word counts.
"""

import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from subtone_workers.tools.experts.corpus import CONTEXTS, Documents
from subtone_workers.tools.experts.topics import BETA

Counts = NDArray[np.float32]

ALPHA_SUM = 50
"""The Dirichlet prior of each document's topics, summed over the topics."""
_LANES = 16
"""How many floats a vector instruction takes. Rows of counts are padded to whole vectors."""
_UNASSIGNED = -1
# The totals have a row for each context, one for the placeholder that stands in where a document has no context, and
# one for the words.
_WORDS_ROW = CONTEXTS + 1
# Knuth's 64-bit linear congruential generator.
_MULTIPLIER = 6364136223846793005
_INCREMENT = 1442695040888963407


class _State(NamedTuple):
    """The current draws, and their counts. Each table of counts has a column for each topic."""

    drawn_topics: NDArray[np.int16]
    drawn_tokens: NDArray[np.int32]
    by_document: Counts
    by_word: Counts
    by_token: Counts
    totals: NDArray[np.float64]


class _Model(NamedTuple):
    """What stays fixed while sampling."""

    topics: int
    gamma: np.float32
    """The Dirichlet prior of each topic's context tokens."""
    prior_totals: NDArray[np.float64]
    """The prior's part in each row of the totals."""
    context_of_token: NDArray[np.int8]


class Sampler:
    def __init__(self, documents: Documents, topics: int, gamma: float, seed: int = 0) -> None:
        self._documents = documents
        self._random = np.random.default_rng(seed)
        # The placeholder is the last token, and a context of its own. It adds the same to every topic.
        context_sizes = np.append(documents.context_sizes, 1)
        self._model = _Model(
            topics=topics,
            gamma=np.float32(gamma),
            prior_totals=np.append(gamma * np.maximum(1, context_sizes), BETA * documents.vocabulary_size),
            context_of_token=np.repeat(np.arange(len(context_sizes), dtype=np.int8), context_sizes),
        )
        width = math.ceil(topics / _LANES) * _LANES
        self._state = _State(
            drawn_topics=np.full(len(documents.words), _UNASSIGNED, np.int16),
            drawn_tokens=np.zeros(len(documents.words), np.int32),
            by_document=np.zeros((len(documents.starts) - 1, width), np.float32),
            by_word=np.zeros((documents.vocabulary_size, width), np.float32),
            by_token=np.zeros((context_sizes.sum(), width), np.float32),
            totals=np.zeros((_WORDS_ROW + 1, width), np.float64),
        )
        self.sweep(at_random=True)

    def sweep(self, *, at_random: bool = False) -> None:
        """Draw every word's topic anew, given all the others or `at_random`."""
        seed = self._random.integers(2**63, dtype=np.uint64)
        _sweep(self._documents, self._model, self._state, seed, at_random)

    @property
    def by_document(self) -> Counts:
        return self._state.by_document[:, : self._model.topics]

    @property
    def by_word(self) -> Counts:
        return self._state.by_word[:, : self._model.topics]


@numba.njit(fastmath=True, error_model="numpy")
def _sweep(documents: Documents, model: _Model, state: _State, seed: np.uint64, at_random: bool) -> None:
    """Draw each word's token and topic in turn. Numba inlines the inner functions, so calling them costs nothing."""
    words, starts, _, tokens, context_starts, _ = documents
    topics, gamma, prior_totals, context_of_token = model
    drawn_topics, drawn_tokens, by_document, by_word, by_token, totals = state
    alpha = np.float32(ALPHA_SUM / topics)
    beta = np.float32(BETA)
    placeholder_token = len(by_token) - 1
    width = by_word.shape[1]
    weights = np.zeros(width, np.float32)
    filled_contexts = np.zeros(CONTEXTS, np.int64)
    # Multiplying is quicker than dividing. A padding topic gets no weight.
    inverse_totals = (1 / (totals + prior_totals.reshape(-1, 1))).astype(np.float32)
    inverse_totals[_WORDS_ROW, topics:] = 0

    def find_filled_contexts(document: int) -> int:
        found = 0
        for context in range(CONTEXTS * document, CONTEXTS * (document + 1)):
            if context_starts[context + 1] > context_starts[context]:
                filled_contexts[found] = context
                found += 1
        return found

    def pick_token(context: int, uniform: float) -> int:
        first = context_starts[context]
        length = context_starts[context + 1] - first
        return int(tokens[first + int(uniform * length)])

    def weigh_topics(document: int, word: int, token: int) -> np.float32:
        context = context_of_token[token]
        total = np.float32(0)
        for topic in range(width):
            weights[topic] = (
                (by_document[document, topic] + alpha)
                * (by_word[word, topic] + beta)
                * inverse_totals[_WORDS_ROW, topic]
                * (by_token[token, topic] + gamma)
                * inverse_totals[context, topic]
            )
            total += weights[topic]
        return total

    def add_to_total(row: int, topic: int, change: int) -> None:
        totals[row, topic] += change
        inverse_totals[row, topic] = 1 / (totals[row, topic] + prior_totals[row])

    def add_to_counts(document: int, word: int, token: int, topic: int, change: int) -> None:
        by_document[document, topic] += change
        by_word[word, topic] += change
        by_token[token, topic] += change
        add_to_total(_WORDS_ROW, topic, change)
        add_to_total(context_of_token[token], topic, change)

    for document in range(len(starts) - 1):
        filled = find_filled_contexts(document)
        for position in range(starts[document], starts[document + 1]):
            word = words[position]
            if drawn_topics[position] != _UNASSIGNED:
                add_to_counts(document, word, drawn_tokens[position], drawn_topics[position], -1)

            token = placeholder_token
            if filled:
                seed, uniform = _next_uniform(seed)
                context = filled_contexts[int(uniform * filled)]
                seed, uniform = _next_uniform(seed)
                token = pick_token(context, uniform)

            seed, uniform = _next_uniform(seed)
            if at_random:
                topic = int(uniform * topics)
            else:
                total_weight = weigh_topics(document, word, token)
                topic = _pick_topic(weights, np.float32(uniform) * total_weight, topics)

            drawn_tokens[position] = token
            drawn_topics[position] = topic
            add_to_counts(document, word, token, topic, 1)


@numba.njit(inline="always")
def _next_uniform(seed: np.uint64) -> tuple[np.uint64, float]:
    """Return the next seed, and its top 24 bits as a number from 0 up to 1."""
    seed = seed * np.uint64(_MULTIPLIER) + np.uint64(_INCREMENT)
    return seed, float(seed >> np.uint64(64 - 24)) / 2**24


@numba.njit(inline="always")
def _pick_topic(weights: Counts, target: np.float32, topics: int) -> int:
    """Return the topic at which the running sum of the weights passes the target.

    It finds the block and then the topic, so that most of the adding is done a vector at a time. An unsigned index
    spares Numba's check for a negative one.
    """
    start = 0
    while start + _LANES < topics:
        block_weight = np.float32(0)
        for lane in range(_LANES):
            block_weight += weights[np.uint64(start + lane)]
        if target < block_weight:
            break
        target -= block_weight
        start += _LANES
    topic = start
    for lane in range(_LANES - 1):
        target -= weights[np.uint64(start + lane)]
        topic += target >= 0
    return min(topic, topics - 1)
