"""Micro-F1, or with one label a text accuracy, where each label's chance of being right is all that is known."""

from typing import NamedTuple

import numpy as np

from subtone_training.evaluation.metrics import Floats
from subtone_workers.core.runners.cascade.decisions import Chosen


class ExpectedQuality(NamedTuple):
    value: float
    influences: Floats
    """How far each text pulls it up or down."""


def expected_quality(predicted: Chosen, truth: Floats, weights: Floats) -> ExpectedQuality:
    """The weights of the texts add up to one."""
    hits = 2 * (truth * predicted).sum(axis=1)
    sizes = predicted.sum(axis=1) + truth.sum(axis=1)
    mean_size = max(weights @ sizes, np.min(weights))
    value = weights @ hits / mean_size
    return ExpectedQuality(float(value), (hits - value * sizes) / mean_size)
