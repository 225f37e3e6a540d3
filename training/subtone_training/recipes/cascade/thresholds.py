"""Chooses the scores from which a model gives a label, on texts that it did not learn from."""

from itertools import product

import numpy as np

from subtone_training.data.tagged_texts import TaggedTexts
from subtone_workers.core.runners.cascade.decisions import Thresholds, evidence_of
from subtone_workers.core.runners.scores import SCORE_DECIMALS, Floats

FEWEST_TO_SCORE = 20
_SHARE_ABSTAINED = 0.03
"""Of texts that do have a label. Most that fit no label score lower than these."""
_SHARE_WITHOUT_EVIDENCE = 0.02
"""Likewise. Many of them are among those that score lowest, too."""
_HIGHEST_THRESHOLD = 0.9
_BEST_LABEL_THRESHOLDS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
_FURTHER_LABEL_THRESHOLDS = (0.25, 0.3, 0.35, 0.4, 0.5)
_TEXTS_THAT_MAY_BE_LUCK = 2


def _floor(labels: tuple[str, ...]) -> float:
    """A fifth of the way from an even share to certainty: 0.6 for two labels, and 0.4 for four."""
    return round(0.2 + 0.8 / len(labels), SCORE_DECIMALS)


def usual_thresholds(labels: tuple[str, ...], is_multi_label: bool) -> Thresholds:
    """For a model with no held-out texts."""
    if is_multi_label:
        return Thresholds(labels, best_label=0.3, further_labels=0.5)
    return Thresholds(labels, best_label=_floor(labels))


def choose_min_evidence(logits: Floats, is_multi_label: bool) -> float | None:
    """Where a text may have several labels, each score already says how well its label fits."""
    if is_multi_label or len(logits) < FEWEST_TO_SCORE:
        return None
    return float(np.quantile(evidence_of(logits), _SHARE_WITHOUT_EVIDENCE, method="lower"))


def choose_thresholds(scores: Floats, held_out: TaggedTexts) -> Thresholds:
    if len(held_out) < FEWEST_TO_SCORE:
        return usual_thresholds(held_out.labels, held_out.is_multi_label)
    if not held_out.is_multi_label:
        lowest_answered = float(np.quantile(scores.max(axis=1), _SHARE_ABSTAINED, method="lower"))
        return Thresholds(held_out.labels, min(max(lowest_answered, _floor(held_out.labels)), _HIGHEST_THRESHOLD))

    truth = held_out.truth()

    def micro_f1(thresholds: Thresholds) -> float:
        chosen = thresholds.choose(scores)
        return float(2 * (chosen & truth).sum() / max(1, chosen.sum() + truth.sum()))

    pairs = product(_BEST_LABEL_THRESHOLDS, _FURTHER_LABEL_THRESHOLDS)
    candidates = [Thresholds(held_out.labels, best, further) for best, further in pairs if best <= further]
    # Of equally good ones, the strictest.
    best = max(reversed(candidates), key=micro_f1)
    # Held-out texts nearly all have a label, so they seldom show what a low threshold does to those that have none.
    least_f1 = micro_f1(best) - _TEXTS_THAT_MAY_BE_LUCK / len(held_out)
    alike = [candidate for candidate in candidates if candidate.further_labels == best.further_labels]
    return [candidate for candidate in alike if micro_f1(candidate) >= least_f1][-1]
