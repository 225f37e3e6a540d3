"""Learns what a task's texts are about, by contrast with general news."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.terms import TfIdf, document_counts, term_matrix

BACKGROUND = Path(__file__).parent / "background.bin"
"""For each term, the share of general news that has it: a byte of -8 ln(share), compressed."""
_STEPS_PER_LOG = 8
_TELLING_LOG_RATIO = 2
_MISSED_SHARE = 0.01
_MARGIN = 0.85


def write_background(news: Sequence[Event]) -> None:
    shares = (document_counts(term_matrix(news, Reading())) + 1) / (len(news) + 1)
    BACKGROUND.write_bytes(zlib.compress(np.rint(-_STEPS_PER_LOG * np.log(shares)).astype(np.uint8).tobytes(), 9))


def fit_gate(events: Sequence[Event], reading: Reading, features: TfIdf) -> tuple[NDArray[np.float64], float] | None:
    """Return a weight per feature and the lowest score that is on topic, or None if the texts are general news too."""
    matrix = term_matrix(events, reading)
    share = document_counts(matrix)[features.columns] / len(events)
    levels = np.frombuffer(zlib.decompress(BACKGROUND.read_bytes()), np.uint8)[features.columns]
    usual = np.exp(levels / -_STEPS_PER_LOG)
    # A term in only a handful of the texts says nothing about the next one.
    telling = np.maximum(0, np.log(np.maximum(share, 1e-9) / usual) - _TELLING_LOG_RATIO) * (share * len(events) >= 5)
    weights = share * telling / features.idf
    # The terms of an empty text only tell that a title or a body is missing.
    weights[np.isin(features.columns, term_matrix([Event()], reading).indices)] = 0
    threshold = _MARGIN * float(np.quantile(features.transform(matrix) @ weights, _MISSED_SHARE))
    usual_score = (usual * features.idf) @ weights / np.sqrt(usual @ features.idf**2)
    return (weights, threshold) if threshold > 1.5 * usual_score else None
