"""Works out what is known of each text's true label, from feedback and from the lack of it.

Corrections alone say that the model is always wrong. They are a fair sample only beside the texts that it got right.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from subtone_training.evaluation.metrics import Floats, Mask
from subtone_training.release.corrections.observations import Observations
from subtone_training.release.corrections.patterns import ErrorPatterns

_MIN_ERROR_RATE = 0.1
_MAX_ERROR_RATE = 0.5
_ERROR_RATE_SLACK = 1.25
_MAX_CORRECTED_SHARE_OF_A_STREAM = 0.45
_MAX_IMBALANCE = 3
_LEAST_SILENCE_RATIO = 1e-12


class Basis(Enum):
    """What the feedback is taken for."""

    FAIR_SAMPLE = auto()
    """It stands for the stream by itself, so no label has to be guessed."""
    SCATTERED_ERRORS = auto()
    """It stands for all the model's errors."""
    SELECTED_ERRORS = auto()
    """It stands only for itself."""


@dataclass(frozen=True)
class Evidence:
    """A row per observation. Weighted, the rows stand for the stream."""

    truth: Floats
    """Each label's chance of being the right one."""
    targets: Floats
    """The scores to train toward."""
    weights: Floats
    basis: Basis


def believable_error_rate(recorded_accuracy: float, stream_confidence: Floats | None = None) -> float:
    """Return the largest share of errors in a sample that the model's errors did not select."""
    expected = 1 - recorded_accuracy
    if stream_confidence is not None and len(stream_confidence):
        mean_doubt = float(1 - stream_confidence.mean())
        expected = max(expected, mean_doubt)
    return min(_MAX_ERROR_RATE, max(_MIN_ERROR_RATE, _ERROR_RATE_SLACK * expected))


def weigh_evidence(observations: Observations, recorded_accuracy: float) -> Evidence:
    """Find the systematic errors, leave out the texts that would hide them, and make the rest a fair sample."""
    error_rate = believable_error_rate(recorded_accuracy, observations.confidence[observations.is_uncorrected])
    seems_right = _seems_right(observations)

    # The weights and the suspects depend on each other. So a first estimate takes every error for a scattered one.
    rough_extra = _extra_weights(
        observations, error_rate, is_right=seems_right, is_scattered=observations.is_correction
    )
    is_suspect = _find_systematic_errors(observations, weight_of_right=1 + rough_extra)

    # Where a text shows a systematic error, only feedback is believed to say that the model was right.
    is_unconfirmed = observations.is_uncorrected | (observations.is_example & seems_right)
    is_ignored = is_suspect & is_unconfirmed
    evidence = _unbalanced_evidence(observations, is_suspect, is_ignored)

    counts_as_right = seems_right & ~is_ignored
    is_scattered = observations.is_correction & ~is_suspect
    extra_by_label = _extra_weights(observations, error_rate, is_right=counts_as_right, is_scattered=is_scattered)
    _add_weight(evidence, counts_as_right, extra_by_label[observations.answers.predicted])
    return evidence


def _seems_right(observations: Observations) -> Mask:
    """Mark the predictions that nobody contradicts. One for a text that the model has learned shows nothing."""
    is_uncontradicted = observations.is_uncorrected | observations.is_as_predicted
    return np.asarray(is_uncontradicted & ~observations.is_seen)


def _unbalanced_evidence(observations: Observations, is_suspect: Mask, is_ignored: Mask) -> Evidence:
    """Return the evidence with a weight of one for every row that is not ignored."""
    is_uncorrected = observations.is_uncorrected
    truth = observations.given.astype(np.float64)
    truth[is_uncorrected] = _truth_given_no_feedback(observations, is_suspect)[is_uncorrected]
    # The model has had its examples already, so they only hold it in place.
    targets = np.where(observations.is_example[:, None], observations.scores, truth)
    weights = np.where(is_ignored, 0.0, 1.0)
    return Evidence(truth, targets, weights, Basis.SELECTED_ERRORS)


def _add_weight(evidence: Evidence, rows: Mask, extra_by_row: Floats) -> None:
    """Make each of these rows, whose weight is one, also stand for `extra` more texts with its true label.

    Cross-entropy is linear in the target. So a row of weight 1 toward `target` and a row of weight `extra` toward
    `truth` have the same loss as one row of weight `1 + extra` toward their weighted mean.
    """
    extra = extra_by_row[rows, None]
    evidence.targets[rows] = (evidence.targets[rows] + extra * evidence.truth[rows]) / (1 + extra)
    evidence.weights[rows] += extra[:, 0]


def _extra_weights(observations: Observations, error_rate: float, *, is_right: Mask, is_scattered: Mask) -> Floats:
    """Return the weight to add to each label's right predictions.

    Where the archive lacks the right predictions that go with so many errors, those that we have stand in for them.
    `is_scattered` marks the errors that show no pattern.
    """
    is_new = ~observations.is_seen
    is_archived = ~observations.is_example

    def extra_weight(errors: Mask, right: Mask) -> float:
        # At this error rate, each error comes with (1 - rate) / rate right predictions.
        expected_right = (errors & is_new).sum() * (1 - error_rate) / error_rate
        missing_right = max(0, expected_right - (right & is_archived).sum())
        return float(missing_right / max(1, right.sum()))

    overall_extra = extra_weight(observations.is_correction, is_right)
    extra_by_label = np.full(observations.answers.predicted.max() + 1, overall_extra)
    corrected_share = observations.is_correction[is_new & is_archived].mean()
    if corrected_share > _MAX_CORRECTED_SHARE_OF_A_STREAM:
        # Such an archive is no sample of the stream, so it cannot show that one label is wrong more often than others.
        predictions = observations.answers.predicted
        for label in np.unique(predictions):
            is_predicted = predictions == label
            wanted = extra_weight(is_scattered & is_predicted, is_right & is_predicted)
            # A label that is seldom right has too few texts to carry any weight that is asked of them.
            extra_by_label[label] = np.clip(wanted, overall_extra, _MAX_IMBALANCE * (1 + overall_extra))
    return extra_by_label


def _truth_given_no_feedback(observations: Observations, is_suspect: Mask) -> Floats:
    """Return each label's chance of being right, given that no user gave feedback on the text.

    The more of its likely errors users correct, the more their silence confirms a prediction. By Bayes' rule, a label's
    chance is proportional to its score times the chance of silence if it is the true one. That chance is:

    - `1 - errors_reported` for a label that was not predicted, since the prediction is then an error;
    - taken to be `1 - texts_reported` for the predicted label, as for any text.

    Only their ratio matters. It is capped at one, so that silence never counts against a prediction.
    """
    predictions = observations.answers.predicted
    in_stream = ~observations.is_example & ~observations.is_seen & ~is_suspect
    silence_ratios = np.ones(len(predictions))
    # Users often report only one sort of error, such as false alarms.
    for label in np.unique(predictions):
        is_predicted = predictions == label
        stream_rows = in_stream & is_predicted
        errors_reported = _share_of_errors_corrected(observations, stream_rows)
        texts_reported = (observations.is_feedback & stream_rows).sum() / (1 + stream_rows.sum())
        silence_ratio = (1 - errors_reported) / (1 - texts_reported)
        silence_ratios[is_predicted] = np.clip(silence_ratio, _LEAST_SILENCE_RATIO, 1)
    # Scaling down every other answer is the same as mixing the scores with the prediction itself.
    confirmed = observations.confidence * (1 - silence_ratios)
    share_confirmed = (confirmed / (confirmed + silence_ratios))[:, None]
    return np.asarray(share_confirmed * observations.predicted + (1 - share_confirmed) * observations.scores)


def _share_of_errors_corrected(observations: Observations, rows: Mask) -> float:
    """Calibrated scores tell how many errors to expect. One more is added, so that few rows give a small share."""
    expected_errors = (1 - observations.confidence[rows]).sum()
    return float(min(1, observations.is_correction[rows].sum() / (1 + expected_errors)))


def _find_systematic_errors(observations: Observations, weight_of_right: Floats) -> Mask:
    """Mark the texts that show a systematic error. Users correct some of those, and the rest must not outvote them."""
    is_suspect = np.zeros(len(observations.logits), bool)
    predictions = observations.answers.predicted
    is_correction = observations.is_correction
    for label in np.unique(predictions[is_correction]):
        rows = ~observations.is_seen & (predictions == label)
        is_given = observations.is_feedback & (observations.answers.given == label)
        confirmed_terms = observations.terms[is_given & ~(rows & is_correction)]
        patterns = ErrorPatterns(observations.terms[rows], is_correction[rows], confirmed_terms)
        outside_patterns = rows & ~observations.is_example
        outside_patterns[rows] &= ~patterns.is_covered
        share_corrected = _share_of_errors_corrected(observations, outside_patterns)
        is_suspect[rows] = patterns.mostly_wrong(share_corrected, weight_of_right[label])
    return is_suspect
