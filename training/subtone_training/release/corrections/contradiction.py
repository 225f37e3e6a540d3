"""Finds feedback that turns a label round. It is as easy to learn as a true correction, and only the examples tell."""

import numpy as np
from scipy.special import logit

from subtone_training.evaluation.metrics import Floats
from subtone_training.release.corrections.observations import Observations
from subtone_workers.core.runners.cascade.decisions import probabilities_of

_FEWEST_EXAMPLES = 3
_LEAST_SCORE = 1e-6
_LEAST_FALL = 3.0
"""In log-odds: from 0.95 to 0.5."""
_LEAST_SHARE_LOST = 0.5


def contradicted_labels(observations: Observations, held_out_logits: Floats) -> list[str]:
    """Return the labels that a change takes from the texts that are like their own examples.

    A model is too sure of its examples to change its answer there. So the fall of their log-odds tells.
    """
    live = _log_odds(observations.scores)
    falls = live - _log_odds(probabilities_of(held_out_logits, observations.is_multi_label))
    contradicted = []
    for column, label in enumerate(observations.thresholds.labels):
        rows = observations.is_example & observations.given[:, column] & observations.predicted[:, column]
        if rows.sum() < _FEWEST_EXAMPLES:
            continue
        if np.median(falls[rows, column]) > max(_LEAST_FALL, _LEAST_SHARE_LOST * np.median(live[rows, column])):
            contradicted.append(label)
    return contradicted


def _log_odds(scores: Floats) -> Floats:
    return np.asarray(logit(scores.clip(_LEAST_SCORE, 1 - _LEAST_SCORE)))
