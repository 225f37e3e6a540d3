"""Works out what is known of each text's true label, from feedback and from the lack of it.

Corrections alone say that the model is always wrong. They are a fair sample only beside the texts that it got right.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from subtone_training.evaluation.metrics import Floats, Mask
from subtone_training.release.rebuild.corrections.observations import Observations
from subtone_training.release.rebuild.corrections.patterns import ErrorPatterns

_MIN_ERROR_RATE = 0.1
_MAX_ERROR_RATE = 0.5
_ERROR_RATE_SLACK = 1.25
_MAX_CORRECTED_SHARE_OF_A_STREAM = 0.45
_MAX_IMBALANCE = 3


@dataclass(frozen=True)
class Evidence:
    """A row per observation. Weighted, the rows stand for the stream."""

    truth: Floats
    """Each label's chance of being the right one."""
    targets: Floats
    """The scores to train toward."""
    weights: Floats


def believable_error_rate(recorded_accuracy: float, stream_scores: Floats | None = None) -> float:
    """Return the largest share of errors in a sample that the model's errors did not select."""
    expected = 1 - recorded_accuracy
    if stream_scores is not None and len(stream_scores):
        mean_doubt = float(1 - stream_scores.max(axis=1).mean())
        expected = max(expected, mean_doubt)
    return min(_MAX_ERROR_RATE, max(_MIN_ERROR_RATE, _ERROR_RATE_SLACK * expected))


def weigh_evidence(observations: Observations, recorded_accuracy: float) -> Evidence:
    scores = softmax(observations.logits, axis=1)
    predictions = observations.predictions
    is_correction = observations.is_correction
    is_uncorrected = observations.is_uncorrected
    is_example = observations.is_example
    error_rate = believable_error_rate(recorded_accuracy, scores[is_uncorrected])
    is_right = (is_uncorrected | (observations.labels == predictions)) & ~observations.is_seen
    weight_of_right = 1 + _extra_weights(observations, is_right, error_rate, is_correction)
    is_suspect = _find_systematic_errors(observations, scores, weight_of_right)

    truth = np.eye(scores.shape[1])[observations.labels]
    truth[is_uncorrected] = _truth_given_no_feedback(observations, scores, is_suspect)[is_uncorrected]
    # The model has had its examples already, so they only hold it in place.
    targets = np.where(is_example[:, None], scores, truth)
    is_ignored = is_suspect & (is_uncorrected | (is_example & is_right))
    weights = np.where(is_ignored, 0.0, 1.0)

    is_right &= ~is_ignored
    extra_by_label = _extra_weights(observations, is_right, error_rate, is_correction & ~is_suspect)
    extra = extra_by_label[predictions[is_right], None]
    targets[is_right] = (targets[is_right] + extra * truth[is_right]) / (1 + extra)
    weights[is_right] += extra[:, 0]
    return Evidence(truth, targets, weights)


def _extra_weights(observations: Observations, is_right: Mask, error_rate: float, is_scattered: Mask) -> Floats:
    """Return the weight to add to each label's right predictions.

    Where the archive lacks the right predictions that go with so many errors, those that we have stand in for them.
    `is_scattered` marks the errors that show no pattern.
    """
    is_new = ~observations.is_seen
    is_archived = ~observations.is_example

    def extra_weight(errors: Mask, right: Mask) -> float:
        expected_right = (errors & is_new).sum() * (1 - error_rate) / error_rate
        missing_right = max(0, expected_right - (right & is_archived).sum())
        return float(missing_right / max(1, right.sum()))

    overall_extra = extra_weight(observations.is_correction, is_right)
    extra_by_label = np.full(observations.logits.shape[1], overall_extra)
    corrected_share = observations.is_correction[is_new & is_archived].mean()
    if corrected_share > _MAX_CORRECTED_SHARE_OF_A_STREAM:
        # Such an archive is no sample of the stream, so it cannot show that one label is wrong more often than others.
        predictions = observations.predictions
        for label in np.unique(predictions):
            is_predicted = predictions == label
            wanted = extra_weight(is_scattered & is_predicted, is_right & is_predicted)
            # A label that is seldom right has too few texts to carry any weight that is asked of them.
            extra_by_label[label] = np.clip(wanted, overall_extra, _MAX_IMBALANCE * (1 + overall_extra))
    return extra_by_label


def _truth_given_no_feedback(observations: Observations, scores: Floats, is_suspect: Mask) -> Floats:
    """The more of its likely errors users correct, the more their silence confirms a prediction."""
    predictions = observations.predictions
    in_stream = ~observations.is_example & ~observations.is_seen & ~is_suspect
    chances = scores.copy()
    # Users often report only one sort of error, such as false alarms.
    for label in np.unique(predictions):
        is_predicted = predictions == label
        stream_rows = in_stream & is_predicted
        errors_reported = _share_of_errors_corrected(observations, scores, stream_rows)
        texts_reported = (observations.is_feedback & stream_rows).sum() / (1 + stream_rows.sum())
        chances[is_predicted] *= min(1, (1 - errors_reported) / (1 - texts_reported))
        chances[is_predicted, label] = scores[is_predicted, label]
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _share_of_errors_corrected(observations: Observations, scores: Floats, rows: Mask) -> float:
    expected_errors = (1 - scores[rows].max(axis=1)).sum()
    return float(min(1, observations.is_correction[rows].sum() / (1 + expected_errors)))


def _find_systematic_errors(observations: Observations, scores: Floats, weight_of_right: Floats) -> Mask:
    """Mark the texts that show a systematic error. Users correct some of those, and the rest must not outvote them."""
    is_suspect = np.zeros(len(scores), bool)
    predictions = observations.predictions
    is_correction = observations.is_correction
    for label in np.unique(predictions[is_correction]):
        rows = ~observations.is_seen & (predictions == label)
        confirmed_terms = observations.terms[observations.is_feedback & (observations.labels == label)]
        patterns = ErrorPatterns(observations.terms[rows], is_correction[rows], confirmed_terms)
        outside_patterns = rows & ~observations.is_example
        outside_patterns[rows] &= ~patterns.is_covered
        share_corrected = _share_of_errors_corrected(observations, scores, outside_patterns)
        is_suspect[rows] = patterns.mostly_wrong(share_corrected, weight_of_right[label])
    return is_suspect
