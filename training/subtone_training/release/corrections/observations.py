"""Lays out what a model predicts for each collected text, beside what users and files say of it."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subtone_training.data.dataset import MAX_LABELS
from subtone_training.data.terms import Matrix
from subtone_training.evaluation.metrics import Floats, Mask
from subtone_training.evaluation.tagging import predictions
from subtone_workers.core.runners.cascade.decisions import Chosen, Thresholds, probabilities_of


class TextSource(IntEnum):
    FEEDBACK = 0
    UNCORRECTED = 1
    """An archived text with no feedback."""
    EXAMPLE = 2
    """A labeled text from a file or an outlet."""


class Answers(NamedTuple):
    """For each text, a number that stands for its label or its set of labels. All rare answers share one."""

    predicted: NDArray[np.intp]
    given: NDArray[np.intp]


@dataclass(frozen=True)
class Observations:
    """A row per text."""

    terms: Matrix
    """Which words and word pairs it has."""
    logits: Floats
    """Calibrated, and from a model that did not learn the text, unless `is_seen`."""
    given: Chosen
    """Meaningless for an uncorrected text."""
    sources: NDArray[np.intp]
    is_seen: Mask
    thresholds: Thresholds

    @property
    def is_multi_label(self) -> bool:
        return self.thresholds.is_multi_label

    @cached_property
    def scores(self) -> Floats:
        return probabilities_of(self.logits, self.is_multi_label)

    @cached_property
    def predicted(self) -> Chosen:
        return predictions(self.scores, self.thresholds)

    @cached_property
    def confidence(self) -> Floats:
        """The model's own chance that its answer is wholly right."""
        if self.is_multi_label:
            return np.asarray(np.where(self.predicted, self.scores, 1 - self.scores).prod(axis=1))
        return np.asarray(self.scores.max(axis=1))

    @cached_property
    def is_as_predicted(self) -> Mask:
        return np.asarray((self.given == self.predicted).all(axis=1))

    @cached_property
    def answers(self) -> Answers:
        packed = np.packbits(np.vstack([self.predicted, self.given]), axis=1)
        distinct, numbers = np.unique(packed, axis=0, return_inverse=True)
        by_side = numbers.reshape(2, -1)
        commonest_first = np.argsort(-np.bincount(by_side[0], minlength=len(distinct)), kind="stable")
        ranks = commonest_first.argsort()
        return Answers(*np.minimum(ranks, MAX_LABELS)[by_side])

    @property
    def is_feedback(self) -> Mask:
        return np.asarray(self.sources == TextSource.FEEDBACK)

    @property
    def is_uncorrected(self) -> Mask:
        return np.asarray(self.sources == TextSource.UNCORRECTED)

    @property
    def is_example(self) -> Mask:
        return np.asarray(self.sources == TextSource.EXAMPLE)

    @property
    def is_correction(self) -> Mask:
        return np.asarray(self.is_feedback & ~self.is_as_predicted)
