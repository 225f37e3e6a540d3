"""From examples to a classifier's bundle: cross-validate, compare with the baseline, calibrate, refit and bundle."""

import logging
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from subtone_training.data.dataset import Dataset
from subtone_training.evaluation.calibration import fit_calibration
from subtone_training.evaluation.cross_validation import CrossValidator, HeldOutScores, Validation
from subtone_training.evaluation.metrics import Figures, Floats
from subtone_training.release.bundling.classifier import bundle_classifier
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.scores import calibrate

log = logging.getLogger(__name__)
_BASELINE = "linear"
_BASELINE_FIGURES = ("auc", "accuracy", "macro_f1")


class TrainedClassifier(NamedTuple):
    bundle: Bundle
    held_out: HeldOutScores
    """From the folds' models."""


class _Selection(NamedTuple):
    recipe: str
    validation: Validation
    figures: Figures


def train_classifier(validator: CrossValidator) -> TrainedClassifier:
    """Make a finished bundle from the validator's examples and settings."""
    recipe, validation, figures = _select_recipe(validator)
    calibration = fit_calibration(validation.data, validation.logits)
    if _should_refit(validator):
        log.info("Training on all %d examples", len(validator.data))
        model = validator.fit_on_all(recipe).model
        seen = validator.data
    else:
        model = validation.last_model
        seen = validator.data.without(validator.folds[-1])
    assert model

    held_out_scores = calibrate(validation.logits, calibration)
    _warn_of_unused_labels(validator.data, held_out_scores, validator.min_confidence)
    manifest = replace(validator.draft_manifest(), recipe=recipe, calibration=calibration, scores=figures)
    bundle = bundle_classifier(model, manifest, validator, seen)
    return TrainedClassifier(bundle, HeldOutScores(validation.data, held_out_scores))


def _select_recipe(validator: CrossValidator) -> _Selection:
    """Cross-validate the task's recipe beside the baseline. The default recipe gives way if it loses."""
    recipe = validator.bench.settings.recipe
    validation = validator.validate(recipe)
    baseline = validation
    if recipe != _BASELINE:
        baseline = validator.validate(_BASELINE)
    if recipe == "distill" and validation.auc < baseline.auc:
        log.info("The linear baseline wins (AUC %.3f to %.3f), so it is the model", baseline.auc, validation.auc)
        recipe = _BASELINE
        validation = baseline

    figures = validator.figures(validation)
    baseline_figures = figures
    if baseline is not validation:
        baseline_figures = validator.figures(baseline)
    for name in _BASELINE_FIGURES:
        figures[f"baseline_{name}"] = baseline_figures[name]
    return _Selection(recipe, validation, figures)


def _should_refit(validator: CrossValidator) -> bool:
    refit = validator.bench.settings.refit
    if refit is not None:
        return refit
    # Each fine-tuning ends at another bias, so the calibration of one does not fit the next.
    return not validator.tunes_teacher


def _warn_of_unused_labels(data: Dataset, held_out_scores: Floats, min_confidence: float) -> None:
    is_answered = held_out_scores.max(axis=1) >= min_confidence
    predicted = held_out_scores.argmax(axis=1)[is_answered]
    example_counts = np.bincount(data.targets)
    remedy = "Add examples of it, or merge it with another label"
    if not data.balanced:
        remedy += ", or give --set balanced=true to make all labels equally likely"
    for label in np.setdiff1d(np.arange(len(example_counts)), predicted):
        message = "The label %s, with %d examples, is never predicted on held-out texts. %s"
        log.warning(message, data.labels[label], example_counts[label], remedy)
