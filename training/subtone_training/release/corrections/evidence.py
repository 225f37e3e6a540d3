"""Works out what is known of each text's true label, from feedback and from the lack of it.

Corrections alone say that the model is always wrong. They are a fair sample only beside the texts that it got right.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from subtone_training.data.terms import Matrix
from subtone_training.evaluation.metrics import Floats, Targets
from subtone_training.release.corrections.patterns import Patterns

Mask = NDArray[np.bool_]
_LEAST_ERROR_RATE = 0.1
_ERROR_RATE_SLACK = 1.25
_CORRECTED_IN_NO_STREAM = 0.45
_MOST_IMBALANCE = 3


class Source(IntEnum):
    FEEDBACK = 0
    UNCORRECTED = 1
    """An archived text with no feedback."""
    EXAMPLE = 2
    """A labeled text from a file or an outlet."""


@dataclass(frozen=True)
class Observations:
    """A row per text. `logits` are calibrated, and from a model that did not learn the text, unless `is_seen`."""

    terms: Matrix
    logits: Floats
    labels: Targets
    """Meaningless for an uncorrected text."""
    sources: NDArray[np.intp]
    is_seen: Mask

    @property
    def answers(self) -> Targets:
        return np.asarray(self.logits.argmax(axis=1))

    @property
    def is_correction(self) -> Mask:
        return np.asarray((self.sources == Source.FEEDBACK) & (self.labels != self.answers))


@dataclass(frozen=True)
class Evidence:
    """Weighted, the rows stand for the stream."""

    truth: Floats
    """Each label's chance of being the right one."""
    targets: Floats
    """The scores to train toward."""
    weights: Floats


def believable_error_rate(scores: Floats, recorded_accuracy: float) -> float:
    """Return the largest share of errors in a sample that the model's errors did not select."""
    expected = max(1 - recorded_accuracy, float(1 - scores.max(axis=1).mean()) if len(scores) else 0)
    return min(0.5, max(_LEAST_ERROR_RATE, _ERROR_RATE_SLACK * expected))


def weigh_evidence(rows: Observations, recorded_accuracy: float) -> Evidence:
    scores = softmax(rows.logits, axis=1)
    is_uncorrected = rows.sources == Source.UNCORRECTED
    is_example = rows.sources == Source.EXAMPLE
    error_rate = believable_error_rate(scores[is_uncorrected], recorded_accuracy)
    is_right = (is_uncorrected | (rows.labels == rows.answers)) & ~rows.is_seen
    is_suspect = _resemble_corrections(rows, scores, 1 + _extra_weights(rows, is_right, error_rate, rows.is_correction))

    truth = np.eye(scores.shape[1])[rows.labels]
    truth[is_uncorrected] = _given_silence(rows, scores, is_suspect)[is_uncorrected]
    # The model has had its examples already, so they only hold it in place.
    targets = np.where(is_example[:, None], scores, truth)
    weights = np.where(is_suspect & (is_uncorrected | (is_example & is_right)), 0.0, 1.0)

    is_right &= weights > 0
    extra = _extra_weights(rows, is_right, error_rate, rows.is_correction & ~is_suspect)[rows.answers[is_right], None]
    targets[is_right] = (targets[is_right] + extra * truth[is_right]) / (1 + extra)
    weights[is_right] += extra[:, 0]
    return Evidence(truth, targets, weights)


def _extra_weights(rows: Observations, is_right: Mask, error_rate: float, is_scattered: Mask) -> Floats:
    """Where the archive lacks the right answers that go with so many errors, those that we have stand in for them.

    Return the weight to add to each label's right answers. `is_scattered` marks the errors that show no pattern.
    """
    is_new = ~rows.is_seen
    in_archive = rows.sources != Source.EXAMPLE

    def extra(errors: Mask, right: Mask) -> float:
        wanted = (errors & is_new).sum() * (1 - error_rate) / error_rate
        return float(max(0, wanted - (right & in_archive).sum()) / max(1, right.sum()))

    extras = np.full(rows.logits.shape[1], extra(rows.is_correction, is_right))
    if rows.is_correction[is_new & in_archive].mean() > _CORRECTED_IN_NO_STREAM:
        # Such an archive is no sample of the stream, so it cannot show that one answer is wrong more often than others.
        answers = rows.answers
        for answer in np.unique(answers):
            is_answer = answers == answer
            wanted = extra(is_scattered & is_answer, is_right & is_answer)
            # An answer that is seldom right has too few texts to carry any weight that is asked of them.
            extras[answer] = np.clip(wanted, extras[answer], _MOST_IMBALANCE * (1 + extras[answer]))
    return extras


def _given_silence(rows: Observations, scores: Floats, is_suspect: Mask) -> Floats:
    """The more of its likely errors users correct, the more their silence confirms an answer."""
    answers = rows.answers
    in_stream = (rows.sources != Source.EXAMPLE) & ~rows.is_seen & ~is_suspect
    is_feedback = rows.sources == Source.FEEDBACK
    chances = scores.copy()
    # Users often report only one sort of error, such as false alarms.
    for answer in np.unique(answers):
        is_answer = answers == answer
        errors_reported = _share_corrected(rows, scores, in_stream & is_answer)
        all_reported = (is_feedback & in_stream & is_answer).sum() / (1 + (in_stream & is_answer).sum())
        chances[is_answer] *= min(1, (1 - errors_reported) / (1 - all_reported))
        chances[is_answer, answer] = scores[is_answer, answer]
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _share_corrected(rows: Observations, scores: Floats, among: Mask) -> float:
    expected_errors = (1 - scores[among].max(axis=1)).sum()
    return float(min(1, rows.is_correction[among].sum() / (1 + expected_errors)))


def _resemble_corrections(rows: Observations, scores: Floats, weight_of_others: Floats) -> Mask:
    """Mark the texts that show a systematic error. Users correct some of those, and the rest must not outvote them."""
    is_suspect = np.zeros(len(scores), bool)
    answers = rows.answers
    is_correction = rows.is_correction
    for answer in np.unique(answers[is_correction]):
        among = ~rows.is_seen & (answers == answer)
        confirmed = rows.terms[(rows.sources == Source.FEEDBACK) & (rows.labels == answer)]
        patterns = Patterns(rows.terms[among], is_correction[among], confirmed)
        elsewhere = among & (rows.sources != Source.EXAMPLE)
        elsewhere[among] &= ~patterns.covered
        is_suspect[among] = patterns.mostly_wrong(_share_corrected(rows, scores, elsewhere), weight_of_others[answer])
    return is_suspect
