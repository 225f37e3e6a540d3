"""The collapsed Gibbs sampler of CBLDA. Needs the `linguistics` extra.

Each word's topic is drawn together with one token from one of its article's six contexts. The authors' program never
updates the context counts, so they teach it nothing; here they are kept like the word counts.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Starts = NDArray[np.int64]
Counts = NDArray[np.float32]
CONTEXTS = 6
BETA = 0.01
_LANES = 16


@dataclass(frozen=True)
class Documents:
    """Words and context tokens, end to end. Context `c` of document `d` starts at `context_starts[6 * d + c]`.

    Each context has token ids of its own, and `context_sizes` says how many.
    """

    words: Ints
    starts: Starts
    vocabulary_size: int
    tokens: Ints
    context_starts: Starts
    context_sizes: Ints


class Sampler:
    def __init__(self, documents: Documents, topics: int, gamma: float, seed: int = 0) -> None:
        self._documents, self._topics, self._gamma = documents, topics, gamma
        self._random = np.random.default_rng(seed)
        # Rows are padded to whole vectors. A padding topic gets no weight.
        width, sizes = -(-topics // _LANES) * _LANES, documents.context_sizes
        self._assigned = np.full(len(documents.words), -1, np.int16)
        self._drawn = np.zeros(len(documents.words), np.int32)
        self._by_document = np.zeros((len(documents.starts) - 1, width), np.float32)
        self._by_word = np.zeros((documents.vocabulary_size, width), np.float32)
        # The last token and context stand in where a document has none, and add the same to every topic.
        self._by_token = np.zeros((sizes.sum() + 1, width), np.float32)
        self._context_of = np.repeat(np.arange(CONTEXTS + 1, dtype=np.int8), [*sizes, 1])
        self._totals = np.zeros((CONTEXTS + 2, width), np.float64)
        self._priors = np.array([*(gamma * np.maximum(1, sizes)), gamma, BETA * documents.vocabulary_size])
        self.sweep(at_random=True)

    def sweep(self, *, at_random: bool = False) -> None:
        data = self._documents
        seed = self._random.integers(2**63, dtype=np.uint64)
        _sweep(
            data.words, data.starts, data.tokens, data.context_starts, self._context_of,
            self._assigned, self._drawn, self._by_document, self._by_word, self._by_token,
            self._totals, self._priors, self._topics, np.float32(self._gamma), seed, at_random,
        )  # fmt: skip

    @property
    def by_document(self) -> Counts:
        return self._by_document[:, : self._topics]

    @property
    def by_word(self) -> Counts:
        return self._by_word[:, : self._topics]


@numba.njit(inline="always")
def _next(state: np.uint64) -> tuple[np.uint64, float]:
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, float(state >> np.uint64(40)) / 2**24


@numba.njit(fastmath=True, error_model="numpy")
def _sweep(
    words: Ints, starts: Starts, tokens: Ints, context_starts: Starts, context_of: NDArray[np.int8],
    assigned: NDArray[np.int16], drawn: Ints, by_document: Counts, by_word: Counts, by_token: Counts,
    totals: NDArray[np.float64], priors: NDArray[np.float64], topics: int, gamma: np.float32, state: np.uint64,
    at_random: bool,
) -> None:  # fmt: skip
    width, body, alpha, beta = by_word.shape[1], CONTEXTS + 1, np.float32(50 / topics), np.float32(BETA)
    inverse = (1 / (totals + priors.reshape(-1, 1))).astype(np.float32)
    inverse[body, topics:] = 0
    weights = np.zeros(width, np.float32)
    filled = np.zeros(CONTEXTS, np.int64)
    for document in range(len(starts) - 1):
        count = 0
        for slot in range(CONTEXTS * document, CONTEXTS * (document + 1)):
            filled[count] = slot
            count += context_starts[slot + 1] > context_starts[slot]
        for place in range(starts[document], starts[document + 1]):
            word, token, topic = words[place], drawn[place], int(assigned[place])
            # The old draw is taken out of the counts, and then a new one is made and put in.
            for step in (-1, 1):
                if step == 1:
                    token = len(by_token) - 1
                    if count:
                        state, chance = _next(state)
                        slot = filled[int(chance * count)]
                        state, chance = _next(state)
                        first = context_starts[slot]
                        token = tokens[first + int(chance * (context_starts[slot + 1] - first))]
                    context = context_of[token]
                    total = np.float32(0)
                    for k in range(width):
                        weights[k] = (
                            (by_document[document, k] + alpha) * (by_word[word, k] + beta) * inverse[body, k]
                            * (by_token[token, k] + gamma) * inverse[context, k]
                        )  # fmt: skip
                        total += weights[k]
                    state, chance = _next(state)
                    topic = int(chance * topics) if at_random else _pick(weights, np.float32(chance) * total, topics)
                    drawn[place], assigned[place] = token, topic
                if topic >= 0:
                    by_document[document, topic] += step
                    by_word[word, topic] += step
                    by_token[token, topic] += step
                    for row in (body, np.int64(context_of[token])):
                        totals[row, topic] += step
                        inverse[row, topic] = 1 / (totals[row, topic] + priors[row])


@numba.njit(inline="always")
def _pick(weights: Counts, target: np.float32, topics: int) -> int:
    """Find the block and then the topic, so that most of the adding is done a vector at a time."""
    start = 0
    while start + _LANES < topics:
        block = np.float32(0)
        for k in range(_LANES):
            block += weights[np.uint64(start + k)]
        if target < block:
            break
        target -= block
        start += _LANES
    topic = start
    for k in range(_LANES - 1):
        target -= weights[np.uint64(start + k)]
        topic += target >= 0
    return min(topic, topics - 1)
