"""Cross-validates the recipe `structure`, and scores and calibrates `pairs` models through the serving code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from subtone_training.data.marked_posts import Links, MarkedPost, measure, splits
from subtone_training.evaluation.metrics import Figures
from subtone_training.evaluation.pairs.export import package_pairs
from subtone_training.recipes.structure import fit_structure
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.pairs.runner import PairsRunner, post_margin

_MIN_SCALE = 0.01


class Fold(NamedTuple):
    """A model, and the posts to score it on."""

    model: PairsRunner
    examples: Sequence[MarkedPost]


class PostCalibration(NamedTuple):
    scale: float
    """Turns a post's margin into the log-odds that it has a justified claim."""
    accuracy: float
    """Of the posts' labels."""


def fit_folds(task: str, examples: Sequence[MarkedPost], seed: int) -> list[Fold]:
    folds = []
    for training_examples, held_out in splits(examples, seed):
        bundle = package_pairs(task, fit_structure(training_examples), training_examples)
        folds.append(Fold(PairsRunner(bundle), held_out))
    return folds


def score_folds(folds: Sequence[Fold]) -> Figures:
    """Score each model on its posts, with their claims given and then with none."""
    figures = _measure_pairs(folds, with_claims=True)
    for name, value in _measure_pairs(folds, with_claims=False).items():
        if "f1" in name:
            figures[name.replace("f1", "f1_detecting")] = value
    return figures


def calibrate_posts(folds: Sequence[Fold], *, with_claims: bool) -> PostCalibration:
    post_margins = []
    has_links = []
    for model, examples in folds:
        posts = [example.as_input(with_claims) for example in examples]
        post_margins += [post_margin(pairs, model.rules.min_pair) for pairs in model.score_pairs(posts)]
        has_links += [bool(example.links) for example in examples]
    margins = np.array(post_margins)
    is_justified = np.array(has_links)

    # With no intercept, a post's score passes one half exactly when it has a pair.
    regression = LogisticRegression(fit_intercept=False)
    mirrored_margins = np.concatenate([margins, -margins])
    mirrored_targets = np.concatenate([is_justified, ~is_justified])
    regression.fit(mirrored_margins[:, None], mirrored_targets)
    return PostCalibration(
        scale=max(_MIN_SCALE, float(regression.coef_[0, 0])),
        accuracy=float(np.mean((margins > 0) == is_justified)),
    )


def _measure_pairs(folds: Sequence[Fold], *, with_claims: bool) -> Figures:
    all_examples: list[MarkedPost] = []
    found_links: list[Links] = []
    for model, examples in folds:
        all_examples += examples
        posts = [example.as_input(with_claims) for example in examples]
        for results in score([model], posts):
            pairs = results[model.task].pairs or ()
            found_links.append([(pair.claim, pair.sentence) for pair in pairs])
    return measure(all_examples, found_links)
