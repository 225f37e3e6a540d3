"""Trains a classifier: cross-validate, compare with the baseline, calibrate, refit and bundle."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.tasks import AUTO
from subtone_training.data.dataset import Dataset, Example
from subtone_training.data.sources import read_examples
from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.evaluation.calibration import fit_calibration
from subtone_training.evaluation.catalog import find_recipe
from subtone_training.evaluation.cross_validation import CrossValidator, HeldOutScores, Validation
from subtone_training.evaluation.metrics import Figures, Floats
from subtone_training.evaluation.model_labels import examples_for
from subtone_training.evaluation.seen_texts import warn_of_seen_texts
from subtone_training.evaluation.served import predict, score_model
from subtone_training.evaluation.tagging import thresholds_for_precision
from subtone_training.release.bundling.classifier import bundle_classifier
from subtone_training.release.gate.on_train import objections_to
from subtone_training.release.trainers.base import Evaluation, TrainedModel, Trainer
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.scores import calibrate

log = logging.getLogger(__name__)
_BASELINE = "linear"
_BASELINE_FIGURES = ("auc", "accuracy", "macro_f1")


class ClassifierTrainer(Trainer[ClassifierRunner]):
    """For tasks that give a text one label."""

    learns_from = "labels"
    can_rebuild = True

    def check_settings(self) -> None:
        options = self.task.options
        if options.recipe != AUTO:
            find_recipe(options.recipe)
        if options.labels or options.multi_label:
            raise SubtoneError("label descriptions and several labels a text need --recipe cascade")

    def train(self, path: Path | None) -> TrainedModel:
        assert path
        return self.train_on(*self.task.read_files([path]))

    def train_on(self, examples: list[Example], unlabeled: list[Event]) -> TrainedModel:
        validator = self.cross_validator(examples, unlabeled)
        bundle, held_out = train_classifier(validator)
        objections = objections_to(bundle, held_out, self._readable_live_bundle(), self.task.live_examples())
        return TrainedModel(bundle, validator.data.examples, objections)

    def cross_validate(self, path: Path, recipe: str) -> Figures:
        return self.cross_validator(*self.task.read_files([path])).evaluate(recipe)

    def score(self, model: ClassifierRunner, bundle: Bundle, path: Path, precision: float | None = None) -> Evaluation:
        examples, _ = read_examples([path], self.task.kind, {}, model.manifest.labels)
        data = examples_for(model.manifest, examples)
        warn_of_seen_texts(bundle, data.keys)
        figures = score_model(model, data)
        if precision is not None:
            labels_by_text = [[data.labels[target]] for target in data.targets]
            truth = TaggedTexts.of([""] * len(data), labels_by_text, data.labels, is_multi_label=False)
            figures |= thresholds_for_precision(predict(model, data).scores, truth, precision)
        return Evaluation(figures)

    def cross_validator(self, examples: list[Example], unlabeled: list[Event]) -> CrossValidator:
        options = self.task.options
        if not examples and options.sides:
            raise SubtoneError("no record has an outlet that the task's sides name")
        if not examples:
            raise SubtoneError("no record has a `label` column")
        return self.task.cross_validator(Dataset.of(examples, balanced=options.balanced), unlabeled)

    def _readable_live_bundle(self) -> Bundle | None:
        """A live model that is damaged must not keep its replacement out."""
        if not self.task.live.manifest:
            return None
        try:
            return self.task.store.bundle(self.task.name, self.task.live.version)
        except SubtoneError as error:
            log.warning("There is no comparison with the live model: %s", error)
            return None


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
