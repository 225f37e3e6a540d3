"""Decides whether a model from `train` may go live. The user asked for it, so only a clear fault stops it."""

import numpy as np

from subtone_schemas.manifest import Manifest
from subtone_training.data.dataset import Dataset, Example, text_key
from subtone_training.evaluation.cross_validation import HeldOutScores
from subtone_training.evaluation.metrics import Interval, Mask, auc, bootstrap_aucs
from subtone_training.evaluation.model_labels import dataset_with, with_labels
from subtone_training.evaluation.seen_texts import are_among, seen_keys
from subtone_training.evaluation.served import predict
from subtone_training.release.gate.objections import (
    CLEAR_LOSS,
    NEAR_CHANCE,
    fresh_rows_of,
    is_clearly_below,
    objections_beside_live,
    objections_if_at_chance,
)
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.scores import calibrate

_CHANCE = 0.5
_MIN_EXAMPLES = 20
_MIN_EXAMPLES_PER_LABEL = 5


def objections_to(
    bundle: Bundle, held_out: HeldOutScores, live: Bundle | None, live_examples: list[Example]
) -> list[str]:
    """Return the reasons to keep a new model out. Each ends with its remedy."""
    manifest = bundle.manifest
    objections = objections_if_at_chance(manifest)
    if not live:
        return objections
    is_seen = are_among(held_out.data.keys, seen_keys(live))
    return objections + objections_beside_live(
        manifest,
        live.manifest,
        contradicts=lambda: _contradicts(live, held_out.data.take(np.flatnonzero(is_seen))),
        describe_loss=lambda: _describe_loss(bundle, held_out, is_seen, live, live_examples),
    )


def _contradicts(live: Bundle, seen: Dataset) -> bool:
    live_low = live.manifest.scores.get("auc_low", 0)
    if live_low <= NEAR_CHANCE or not _can_be_scored(seen):
        return False
    aucs = bootstrap_aucs(seen.targets, predict(ClassifierRunner(live), seen).scores)
    return Interval.of(aucs).high < (_CHANCE + live_low) / 2


def _describe_loss(
    bundle: Bundle, held_out: HeldOutScores, is_seen_by_live: Mask, live: Bundle, live_examples: list[Example]
) -> str | None:
    fresh_rows = fresh_rows_of(is_seen_by_live, held_out.data.copy_groups)
    fresh = held_out.data.take(fresh_rows)
    figures = bundle.manifest.scores
    wins_on_fresh_texts = False

    if _can_be_scored(fresh):
        new_scores = held_out.scores[fresh_rows]
        live_scores = predict(ClassifierRunner(live), fresh).scores
        gains = bootstrap_aucs(fresh.targets, new_scores) - bootstrap_aucs(fresh.targets, live_scores)
        gain = Interval.of(gains)
        if gain.high < 0 and gains.mean() < -CLEAR_LOSS:
            return (
                f"AUC {auc(fresh.targets, new_scores):.3f} against {auc(fresh.targets, live_scores):.3f} "
                f"on {len(fresh):,} texts of the file that neither learned from"
            )
        wins_on_fresh_texts = gain.low > 0
    elif is_seen_by_live.any() and is_clearly_below(figures["auc_high"], live.manifest, "auc"):
        return f"cross-validated AUC {figures['auc']:.3f} against {live.manifest.scores['auc']:.3f}"
    return _describe_loss_on_live_examples(bundle, live.manifest, live_examples, wins_on_fresh_texts)


def _describe_loss_on_live_examples(
    bundle: Bundle, live: Manifest, live_examples: list[Example], wins_on_fresh_texts: bool
) -> str | None:
    """The live model's fair figure on its own examples is the cross-validated one."""
    labels = bundle.manifest.labels
    seen = seen_keys(bundle)
    unseen = [(event, label) for event, label in live_examples if text_key(event) not in seen]
    data = dataset_with(labels, with_labels(labels, unseen))
    if not _can_be_scored(data):
        return None
    scores = calibrate(ClassifierRunner(bundle).logits(data.events), bundle.manifest.calibration)
    aucs = bootstrap_aucs(data.targets, scores)
    highest_auc = Interval.of(aucs).high
    is_worse = is_clearly_below(highest_auc, live, "auc")
    if wins_on_fresh_texts:
        # Such a model may give up some of the old texts, but not turn their labels round.
        is_worse = highest_auc < _CHANCE
    if not is_worse:
        return None
    return f"AUC {aucs.mean():.3f} against {live.scores['auc']:.3f} on {len(data):,} of the live model's examples"


def _can_be_scored(data: Dataset) -> bool:
    if len(data) < _MIN_EXAMPLES:
        return False
    has_enough = np.bincount(data.targets) >= _MIN_EXAMPLES_PER_LABEL
    return bool(has_enough.sum() >= 2)
