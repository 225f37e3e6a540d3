"""What `train` holds against a model of any runner. Each objection ends with its remedy."""

from subtone_schemas.manifest import Manifest

NEAR_CHANCE = 0.52
CLEAR_LOSS = 0.02
"""The folds' models learn from four fifths of the examples, so they are a little behind the final one."""
CONTRADICTION = (
    "It gives other labels to most of the texts that the live model learned from. "
    "Check how the file's labels were mapped"
)


def objections_if_at_chance(manifest: Manifest) -> list[str]:
    """A model that had too few examples to be scored gets none."""
    scores = manifest.scores
    if scores.get("auc_low", 1) <= NEAR_CHANCE:
        figures = f"AUC {scores['auc']:.3f}, and perhaps {scores['auc_low']:.3f}"
        remedy = "Check that each label is on its text's row, or add examples"
        return [f"It is not clearly better than chance ({figures}). {remedy}"]
    return []


def objection_to_loss(loss: str) -> str:
    remedy = "Add examples, such as those that the live model learned from, and check the labels"
    return f"It is clearly worse than the live model ({loss}). {remedy}"
