"""Tells feedback that is a sample of the stream from feedback that errors or one label selected."""

import numpy as np
from scipy.stats import chi2

from subtone_training.evaluation.metrics import Floats
from subtone_training.release.corrections.evidence import Basis, Evidence, believable_error_rate
from subtone_training.release.corrections.observations import Observations

_MOST_EXCESS_OF_ERRORS = 3
_LEAST_CONFIDENCE = 0.2
_MOST_SKEW = 0.25
"""The share of the feedback that would need another answer, for its answers to be as common as in the stream."""
_SIGNIFICANCE = 0.01


def weigh_as_sample(observations: Observations, recorded_accuracy: float) -> Evidence | None:
    """Return None unless the new feedback can stand for the stream by itself. Uncorrected texts then have no say."""
    is_new = observations.is_feedback & ~observations.is_seen
    is_correction = observations.is_correction & is_new
    confirmed = observations.confidence[is_new & ~is_correction]
    error_rate = believable_error_rate(recorded_accuracy, observations.confidence[observations.is_uncorrected])
    # People may label the texts that the model doubts. Its doubt on the confirmed ones tells how many errors to expect.
    odds_of_error = (1 - confirmed) / np.maximum(confirmed, _LEAST_CONFIDENCE)
    believable_errors = max(odds_of_error.sum(), len(confirmed) * error_rate / (1 - error_rate))
    # A model may be far too sure of itself, as an imported one often is.
    most_errors = max(_MOST_EXCESS_OF_ERRORS * believable_errors, len(confirmed))
    if is_correction.sum() > most_errors or _favors_some_labels(observations):
        return None

    weights = np.where(observations.is_uncorrected, 0.0, 1.0)
    weights[is_correction] = min(1, believable_errors / max(1, is_correction.sum()))
    truth = observations.given.astype(np.float64)
    # What the model has learned already only holds it in place.
    is_to_learn = is_new | observations.is_correction
    targets = np.where(is_to_learn[:, None], truth, observations.scores)
    return Evidence(truth, targets, weights, Basis.FAIR_SAMPLE)


def _favors_some_labels(observations: Observations) -> bool:
    """A biased model's predictions differ from a fair sample's labels, but they are the same there as elsewhere."""
    is_new = observations.is_feedback & ~observations.is_seen
    answers = observations.answers
    answer_count = max(answers.predicted.max(), answers.given.max()) + 1

    def counts_of(numbers: np.ndarray) -> Floats:
        return np.bincount(numbers, minlength=answer_count).astype(np.float64)

    everywhere = counts_of(answers.predicted)
    expected = everywhere * is_new.sum() / everywhere.sum()
    skew = np.abs(counts_of(answers.given[is_new]) - expected).sum() / 2
    is_used = expected > 0
    deviations = (counts_of(answers.predicted[is_new]) - expected)[is_used]
    p_value = chi2.sf((deviations**2 / expected[is_used]).sum(), max(1, is_used.sum() - 1))
    return bool(skew > _MOST_SKEW * is_new.sum() and p_value < _SIGNIFICANCE)
