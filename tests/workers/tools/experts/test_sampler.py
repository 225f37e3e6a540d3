from typing import NamedTuple

import numpy as np

from subtone_workers.tools.experts.corpus import Documents
from subtone_workers.tools.experts.sampler import Sampler

DOCUMENTS = 400
WORDS_A_DOCUMENT = 60
WORDS_A_TOPIC = 25
IGNORE_CONTEXTS = 1e6


class Planted(NamedTuple):
    true_topics: np.ndarray
    documents: Documents


def plant_topics(word_signal, topics=4):
    """Each document has one topic, which `word_signal` of its words show, and its title always."""
    random = np.random.default_rng(0)
    shape = (DOCUMENTS, WORDS_A_DOCUMENT)
    true_topics = np.arange(DOCUMENTS) % topics
    is_on_topic = random.random(shape) < word_signal
    word_topics = np.where(is_on_topic, true_topics[:, None], random.integers(topics, size=shape))
    words = word_topics * WORDS_A_TOPIC + random.integers(WORDS_A_TOPIC, size=shape)
    context_lengths = np.tile([1, 0, 0, 0, 0, 0], DOCUMENTS)
    documents = Documents(
        words=words.astype(np.int32).ravel(),
        starts=np.arange(DOCUMENTS + 1) * WORDS_A_DOCUMENT,
        vocabulary_size=WORDS_A_TOPIC * topics,
        tokens=true_topics.astype(np.int32),
        context_starts=np.r_[0, context_lengths.cumsum()],
        context_sizes=np.array([topics, 0, 0, 0, 0, 0], np.int32),
    )
    return Planted(true_topics, documents)


def purity(planted, gamma, topics=4):
    """Fit, and return the share of documents whose true topic is the commonest in their fitted one."""
    sampler = Sampler(planted.documents, topics, gamma)
    for _ in range(150):
        sampler.sweep()
    assert sampler.by_word.sum() == sampler.by_document.sum() == len(planted.documents.words)
    assert sampler.by_word.min() >= 0
    fitted_topics = sampler.by_document.argmax(axis=1)
    agreeing = 0
    for topic in range(topics):
        agreeing += np.bincount(planted.true_topics[fitted_topics == topic], minlength=1).max()
    return agreeing / DOCUMENTS


def test_planted_topics_are_recovered():
    assert purity(plant_topics(0.9), gamma=IGNORE_CONTEXTS) > 0.95


def test_more_topics_than_one_vector_holds_are_recovered():
    assert purity(plant_topics(0.9, topics=18), gamma=IGNORE_CONTEXTS, topics=36) > 0.9


def test_contexts_recover_topics_that_the_words_hardly_show():
    planted = plant_topics(0.1)
    assert purity(planted, gamma=IGNORE_CONTEXTS) < 0.6
    assert purity(planted, gamma=0.1) > 0.74
