"""Sets how sure a student must be to answer: the least share for the teacher that keeps the teacher's quality."""

from typing import NamedTuple

import numpy as np

from subtone_workers.core.runners.cascade.decisions import Thresholds, certainty_of
from subtone_workers.core.runners.scores import Floats

TOLERATED_LOSS = 0.003
"""In accuracy, or in micro-F1 where a text may have several labels."""
_UNSEEN_ERRORS = 0.5
"""A few texts on which the student makes no mistake do not show that it makes none."""
NEVER_SURE = 2.0


class Handoff(NamedTuple):
    min_certainty: float
    teacher_share: float


def choose_handoff(student_scores: Floats, teacher_scores: Floats, thresholds: Thresholds) -> Handoff:
    """Both scored the same texts, which neither learned from.

    Quality is what the teacher's calibrated scores lead one to expect. That needs no labels, and varies far less from
    sample to sample than a count of errors would.
    """
    text_count = len(student_scores)
    certainty = certainty_of(student_scores, thresholds.is_multi_label)
    surest_first = np.argsort(-certainty, kind="stable")
    student_hits, student_chosen = _expected_counts(student_scores, teacher_scores, thresholds)
    teacher_hits, teacher_chosen = _expected_counts(teacher_scores, teacher_scores, thresholds)

    # Entry i is for a cascade whose student answers the i + 1 texts that it is surest of.
    hits = teacher_hits.sum() + (student_hits - teacher_hits)[surest_first].cumsum() - _UNSEEN_ERRORS
    chosen = teacher_chosen.sum() + (student_chosen - teacher_chosen)[surest_first].cumsum()
    true_labels = teacher_scores.sum()
    teacher_quality = 2 * teacher_hits.sum() / max(1, teacher_chosen.sum() + true_labels)
    keeps_quality = 2 * hits / (chosen + true_labels) >= teacher_quality - TOLERATED_LOSS
    if not keeps_quality.any():
        return Handoff(NEVER_SURE, teacher_share=1)

    min_certainty = float(certainty[surest_first[np.flatnonzero(keeps_quality)[-1]]])
    if not thresholds.is_multi_label:
        # The student never abstains on a text that its teacher has not seen.
        min_certainty = max(min_certainty, thresholds.best_label)
    return Handoff(min_certainty, teacher_share=float(np.sum(certainty < min_certainty) / text_count))


def _expected_counts(scores: Floats, teacher_scores: Floats, thresholds: Thresholds) -> tuple[Floats, Floats]:
    """Return, by text, how many labels chosen from `scores` are expected to be right, and how many there are."""
    if thresholds.is_multi_label:
        chosen = thresholds.choose(scores)
    else:
        chosen = Thresholds(thresholds.labels, best_label=0).choose(scores)
    return (teacher_scores * chosen).sum(axis=1), chosen.sum(axis=1).astype(np.float64)
