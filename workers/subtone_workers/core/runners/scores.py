"""From logits to scores, and the rules by which a model withholds them."""

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.labeled import Abstention
from subtone_schemas.manifest import AbstentionRules, Calibration
from subtone_workers.core.text.batch import Batch

Floats = NDArray[np.float64]
SCORE_DECIMALS = 4


def calibrate(logits: Floats, calibration: Calibration) -> Floats:
    """Return each row's probabilities."""
    scaled = logits * calibration.scale + calibration.bias
    odds = np.exp(scaled - scaled.max(axis=1, keepdims=True))
    scores: Floats = odds / odds.sum(axis=1, keepdims=True)
    return scores


def unscorable_rows(batch: Batch, rules: AbstentionRules, topic_scores: Floats | None = None) -> dict[int, Abstention]:
    """Return the rows whose text is not of the model's sort, each with its reason."""
    word_counts, is_foreign = batch.words_and_foreignness
    # A later reason replaces an earlier one.
    rows_by_reason: dict[Abstention, NDArray[np.bool_]] = {}
    if rules.min_topic is not None and topic_scores is not None:
        rows_by_reason["off_topic"] = topic_scores < rules.min_topic
    if rules.min_words:
        rows_by_reason["too_short"] = word_counts < rules.min_words
    if rules.english_only:
        rows_by_reason["not_english"] = is_foreign

    reasons: dict[int, Abstention] = {}
    for reason, applies in rows_by_reason.items():
        for row in applies.nonzero()[0].tolist():
            reasons[row] = reason
    return reasons
