"""Learns what a task's texts are about, by contrast with general news."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.terms import TfIdf, document_counts, term_matrix

BACKGROUND = Path(__file__).parent / "background.bin"
"""For each term, the share of general news that has it: a byte of -8 ln(share), compressed."""
_LEVELS_PER_LOG = 8

_MIN_LOG_RATIO = 2
_MIN_TEXTS_PER_TERM = 5
# The threshold is a margin below the score that this share of the task's own texts fail to reach.
_MISSED_SHARE = 0.01
_THRESHOLD_MARGIN = 0.85
_MIN_THRESHOLD_OVER_NEWS = 1.5


class TopicGate(NamedTuple):
    weights: NDArray[np.float64]
    """A weight per feature, which give a text its topic score."""
    threshold: float
    """The lowest score that is on topic."""


def write_background(news: Sequence[Event]) -> None:
    counts = document_counts(term_matrix(news, Reading()))
    shares = (counts + 1) / (len(news) + 1)
    levels = np.rint(-_LEVELS_PER_LOG * np.log(shares)).astype(np.uint8)
    BACKGROUND.write_bytes(zlib.compress(levels.tobytes(), level=9))


def _read_background(features: TfIdf) -> NDArray[np.float64]:
    levels = np.frombuffer(zlib.decompress(BACKGROUND.read_bytes()), np.uint8)
    return np.exp(levels[features.columns] / -_LEVELS_PER_LOG)


def fit_topic_gate(events: Sequence[Event], reading: Reading, features: TfIdf) -> TopicGate | None:
    """Return a gate for texts like these, or None if they are general news too."""
    terms = term_matrix(events, reading)
    task_shares = document_counts(terms)[features.columns] / len(events)
    news_shares = _read_background(features)

    log_ratios = np.log(np.maximum(task_shares, 1e-9) / news_shares)
    # A term in only a handful of the texts says nothing about the next one.
    is_frequent = task_shares * len(events) >= _MIN_TEXTS_PER_TERM
    specificity = np.maximum(0, log_ratios - _MIN_LOG_RATIO) * is_frequent
    weights = task_shares * specificity / features.idf
    # The terms of an empty text only tell that a title or a body is missing.
    empty_text_terms = term_matrix([Event()], reading).indices
    weights[np.isin(features.columns, empty_text_terms)] = 0

    task_scores = features.transform(terms) @ weights
    threshold = _THRESHOLD_MARGIN * float(np.quantile(task_scores, _MISSED_SHARE))
    typical_news_norm = np.sqrt(news_shares @ features.idf**2)
    typical_news_score = (news_shares * features.idf) @ weights / typical_news_norm
    if threshold > _MIN_THRESHOLD_OVER_NEWS * typical_news_score:
        return TopicGate(weights, threshold)
    return None
