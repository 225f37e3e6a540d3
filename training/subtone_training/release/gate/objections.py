"""What `train` holds against a model of any runner. Each objection ends with its remedy."""

from collections.abc import Callable

import numpy as np

from subtone_schemas.manifest import Manifest
from subtone_training.data.listing import first_few
from subtone_training.data.spellings import Spellings
from subtone_training.data.tagged_texts import Rows
from subtone_training.evaluation.metrics import Mask

NEAR_CHANCE = 0.52
CLEAR_LOSS = 0.02
"""The folds' models learn from four fifths of the examples, so they are a little behind the final one."""


def objections_if_at_chance(manifest: Manifest) -> list[str]:
    """A model that had too few examples to be scored gets none."""
    scores = manifest.scores
    if scores.get("auc_low", 1) <= NEAR_CHANCE:
        figures = f"AUC {scores['auc']:.3f}, and perhaps {scores['auc_low']:.3f}"
        remedy = "Check that each label is on its text's row, or add examples"
        return [f"It is not clearly better than chance ({figures}). {remedy}"]
    return []


def objections_beside_live(
    new: Manifest, live: Manifest, contradicts: Callable[[], bool], describe_loss: Callable[[], str | None]
) -> list[str]:
    """Return the first objection that holds. Each runner's gate measures the last two by its own figure.

    A file whose labels were mapped wrongly is learned as well as a right one, so no held-out score shows it. That is
    what `contradicts` looks for. `describe_loss` scores each model only on texts that it did not learn from.
    """
    difference = _difference_in_labels(new, live)
    if difference:
        remedy = "Correct the file, or train it under another --task"
        return [f"It has other labels than the live model ({difference}). {remedy}"]
    if contradicts():
        remedy = "Check how the file's labels were mapped"
        return [f"It gives other labels to most of the texts that the live model learned from. {remedy}"]
    loss = describe_loss()
    if loss:
        remedy = "Add examples, such as those that the live model learned from, and check the labels"
        return [f"It is clearly worse than the live model ({loss}). {remedy}"]
    return []


def fresh_rows_of(is_seen: Mask, copy_groups: Rows) -> Rows:
    """Return the rows that a model did not learn from, and that are no near-copies of any that it did."""
    return np.flatnonzero(~np.isin(copy_groups, copy_groups[is_seen]))


def is_clearly_below(highest: float, live: Manifest, figure: str) -> bool:
    """Compare the top of an interval with the bottom of the one that the live model recorded."""
    return highest < live.scores.get(f"{figure}_low", 0) - CLEAR_LOSS


def _difference_in_labels(new: Manifest, live: Manifest) -> str | None:
    if new.is_multi_label != live.is_multi_label:
        return "one gives a text several labels, and the other only one"
    live_spellings = Spellings(live.labels)
    if live_spellings.are_same_as(new.labels):
        return None
    new_spellings = Spellings(new.labels)
    changes = [f"adds {label}" for label in new.labels if not live_spellings.find(label)]
    changes += [f"lacks {label}" for label in live.labels if not new_spellings.find(label)]
    return f"it {first_few(changes)}"
