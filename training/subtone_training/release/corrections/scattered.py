"""Learns from a few corrections that are spread over many labels.

Each then stands for many errors that nobody reported. At full weight, the uncorrected texts would outvote it.
"""

import numpy as np
from scipy.stats import rankdata

from subtone_training.evaluation.metrics import Floats, Mask
from subtone_training.release.corrections.evidence import Basis, Evidence
from subtone_training.release.corrections.observations import Observations

_MOST_FOR_ONE_LABEL = 0.5
_MOST_CORRECTIONS_PER_EXPECTED_ERROR = 2
_WORST_MEAN_RANK = 0.35
_MEAN_RANK_BY_CHANCE = 0.5
_RANK_VARIANCE_BY_CHANCE = 1 / 12
_STANDARD_ERRORS = 3


def weigh_as_scattered_errors(observations: Observations) -> Evidence | None:
    """Return None unless the new corrections look like a sample of the model's errors.

    The uncorrected texts are weighted down to as small a sample of its right answers.
    """
    in_stream = ~observations.is_example & ~observations.is_seen
    is_correction = observations.is_correction & in_stream
    expected_errors = (1 - observations.confidence[in_stream]).sum()
    if is_correction.sum() > _MOST_CORRECTIONS_PER_EXPECTED_ERROR * expected_errors:
        return None
    is_added = (observations.given & ~observations.predicted)[is_correction]
    if is_added.sum(axis=0).max() > _MOST_FOR_ONE_LABEL * len(is_added):
        return None
    if not _name_close_seconds(observations, is_correction) or not _fall_on_doubtful_texts(observations, in_stream):
        return None

    is_uncorrected = observations.is_uncorrected
    truth = np.where(is_uncorrected[:, None], observations.predicted, observations.given).astype(np.float64)
    # The doubtful texts hide the unreported errors, so the sure ones take over some of their weight.
    confidence = observations.confidence
    weight_as_right = confidence**2 / np.average(confidence[in_stream], weights=confidence[in_stream])
    weights = np.where(is_uncorrected, _shares_reported(observations, in_stream) * weight_as_right, 1.0)
    return Evidence(truth, truth, weights, Basis.SCATTERED_ERRORS)


def _name_close_seconds(observations: Observations, is_correction: Mask) -> bool:
    """Where a model errs, it still ranks the right label high among the others. It ranks a made-up one anywhere."""
    is_predicted = observations.predicted[is_correction]
    is_added = observations.given[is_correction] & ~is_predicted
    if not is_added.any():
        return False
    places = rankdata(np.where(is_predicted, np.inf, -observations.logits[is_correction]), axis=1)
    rows, labels = is_added.nonzero()
    ranks = (places[rows, labels] - 0.5) / (~is_predicted).sum(axis=1)[rows]
    by_luck = _MEAN_RANK_BY_CHANCE - _STANDARD_ERRORS * np.sqrt(_RANK_VARIANCE_BY_CHANCE / len(ranks))
    return bool(ranks.mean() < min(_WORST_MEAN_RANK, by_luck))


def _fall_on_doubtful_texts(observations: Observations, in_stream: Mask) -> bool:
    """The model's confidence in the corrected answers must be nearer to that in wrong answers than in right ones."""
    confidence = observations.confidence[in_stream]
    when_right = np.average(confidence, weights=confidence)
    when_wrong = np.average(confidence, weights=1 - confidence)
    when_corrected = confidence[observations.is_correction[in_stream]].mean()
    return bool(when_corrected < (when_right + when_wrong) / 2)


def _shares_reported(observations: Observations, in_stream: Mask) -> Floats:
    """Return for each text the share of errors that users correct, among the texts with its likeliest label.

    Users may watch only some labels. No label gets less than the overall share, since most have no correction by luck.
    """
    likeliest = observations.logits.argmax(axis=1)
    corrections = np.bincount(likeliest, observations.is_correction & in_stream)
    expected_errors = np.bincount(likeliest, (1 - observations.confidence) * in_stream)
    overall = corrections.sum() / expected_errors.sum()
    by_label = corrections / (1 + expected_errors)
    return np.asarray(np.minimum(1, np.maximum(overall, by_label))[likeliest])
