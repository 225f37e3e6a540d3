"""Decides whether a model from `train` may go live. The user asked for it, so only a clear fault stops it."""

import numpy as np

from subtone_schemas.manifest import Manifest
from subtone_training.data.dataset import Dataset, Example, text_key
from subtone_training.data.spellings import Spellings
from subtone_training.evaluation.metrics import Floats, auc, resamples
from subtone_training.evaluation.served import dataset_with, seen_keys, served_scores, with_labels
from subtone_training.release.pipeline import Trained
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.scores import calibrate

_CHANCE = 0.52
_CLEAR_LOSS = 0.02
"""The folds' models learn from four fifths of the examples, so they are a little behind the final one."""
_FEWEST_TO_COMPARE = 20
_MORE_EXAMPLES = "Add examples, such as those that the live model learned from, and check the labels"


def objections_to(trained: Trained, live: Bundle | None, live_examples: list[Example]) -> list[str]:
    """Each objection ends with its remedy."""
    manifest = trained.bundle.manifest
    objections = []
    if manifest.scores["auc_low"] <= _CHANCE:
        objections.append(
            f"It is not clearly better than chance (AUC {manifest.scores['auc']:.3f}, and perhaps "
            f"{manifest.scores['auc_low']:.3f}). Check that each label is on its text's row, or add examples"
        )
    if live and not Spellings(live.manifest.labels).are_same_as(manifest.labels):
        objections.append(
            f"It has other labels ({', '.join(manifest.labels)}) than the live model "
            f"({', '.join(live.manifest.labels)}). Correct the file, or train it under another --task"
        )
    elif live and (loss := _loss_to(trained, live, live_examples)):
        objections.append(f"It is clearly worse than the live model ({loss}). {_MORE_EXAMPLES}")
    return objections


def _loss_to(trained: Trained, live: Bundle, live_examples: list[Example]) -> str | None:
    """Compare each model only on texts that it did not learn from."""
    seen = seen_keys(live)
    held_out = trained.held_out
    is_seen = np.array([key in seen for key in held_out.keys])
    rows = np.flatnonzero(~np.isin(held_out.copy_groups, held_out.copy_groups[is_seen]))
    fresh = held_out.take(rows)
    has_gained = False
    if _can_be_scored(fresh):
        ours = trained.held_out_scores[rows]
        theirs = served_scores(ClassifierRunner(live), fresh)[0]
        gains = _resampled_aucs(fresh, ours) - _resampled_aucs(fresh, theirs)
        if np.quantile(gains, 0.975) < 0 and gains.mean() < -_CLEAR_LOSS:
            figures = f"AUC {auc(fresh.targets, ours):.3f} against {auc(fresh.targets, theirs):.3f}"
            return f"{figures} on {len(fresh):,} texts of the file that neither learned from"
        has_gained = bool(np.quantile(gains, 0.025) > 0)
    elif is_seen.any() and _is_below(trained.bundle.manifest.scores["auc_high"], live.manifest):
        scores = trained.bundle.manifest.scores
        return f"cross-validated AUC {scores['auc']:.3f} against {live.manifest.scores['auc']:.3f}"
    return _loss_on_examples(trained.bundle, live.manifest, live_examples, has_gained)


def _loss_on_examples(bundle: Bundle, live: Manifest, examples: list[Example], has_gained: bool) -> str | None:
    """The live model's fair figure on its own examples is the cross-validated one."""
    seen = seen_keys(bundle)
    unseen = [example for example in examples if text_key(example[0]) not in seen]
    data = dataset_with(bundle.manifest.labels, with_labels(bundle.manifest.labels, unseen))
    if not _can_be_scored(data):
        return None
    aucs = _resampled_aucs(data, calibrate(ClassifierRunner(bundle).logits(data.events), bundle.manifest.calibration))
    best = float(np.quantile(aucs, 0.975))
    # A model that wins on the new texts may give up some of the old ones, but not turn their labels round.
    is_worse = best < 0.5 if has_gained else _is_below(best, live)
    if not is_worse:
        return None
    return f"AUC {aucs.mean():.3f} against {live.scores['auc']:.3f} on {len(data):,} of the live model's examples"


def _is_below(best_auc: float, live: Manifest) -> bool:
    return best_auc < live.scores.get("auc_low", 0) - _CLEAR_LOSS


def _can_be_scored(data: Dataset) -> bool:
    return len(data) >= _FEWEST_TO_COMPARE and (np.bincount(data.targets) >= _FEWEST_TO_COMPARE // 4).sum() >= 2


def _resampled_aucs(data: Dataset, scores: Floats) -> Floats:
    return np.array([auc(data.targets[rows], scores[rows]) for rows in resamples(data.targets)])
