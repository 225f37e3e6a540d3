"""Cross-validates a classifier's recipe. No teacher, embedding or student ever sees the fold that scores it."""

import dataclasses
import logging
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from subtone_schemas.manifest import Calibration, Manifest, TrainingData
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset, text_key
from subtone_training.evaluation.calibration import center_between_labels, cross_calibrated_scores
from subtone_training.evaluation.catalog import METHODS, RECIPES_WITH_TEACHER, find_recipe
from subtone_training.evaluation.export import package
from subtone_training.evaluation.metrics import FIGURE_DECIMALS, Figures, Floats, auc, measure
from subtone_training.recipes.mastheads import anonymize, ignore_mastheads
from subtone_training.recipes.networks.servable import Servable
from subtone_training.recipes.teacher import tunes_teacher
from subtone_training.recipes.workbench import Scorer, Workbench
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.scores import calibrate

log = logging.getLogger(__name__)
_MAX_SAMPLE_EVENTS = 257
_EXAMPLES_FOR_ONE_FOLD = 2000
_CONFIDENCE_MARGIN = 0.2
"""A label needs a score this far along the way from an even share to 1: that is 0.6 where there are two."""


class Fitted(NamedTuple):
    scorer: Scorer
    model: Servable | None
    """None for a method that cannot be served."""


class HeldOutScores(NamedTuple):
    """Calibrated scores, each from a model that did not learn from that example."""

    data: Dataset
    scores: Floats


@dataclasses.dataclass(frozen=True)
class Validation:
    """A recipe's logits for examples that it did not learn from."""

    data: Dataset
    logits: Floats
    last_model: Servable | None
    """The model that scored the last fold."""

    @property
    def auc(self) -> float:
        uncalibrated = Calibration(scale=1, bias=(0,))
        return auc(self.data.targets, calibrate(self.logits, uncalibrated))


class CrossValidator:
    """One task's examples and folds, on which any recipe can be fitted and scored."""

    def __init__(self, task: str, data: Dataset, bench: Workbench) -> None:
        settings = bench.settings
        self.task = task
        self.data = data
        self.bench = _without_labeled_texts(bench, data)
        self.min_confidence = _min_confidence(settings, len(data.labels))
        self.sample_events = data.events[:: 1 + len(data) // _MAX_SAMPLE_EVENTS]

        self.training_data = data
        """What recipes are shown: where labels follow outlets, the texts without the outlets' names."""
        self._mastheads: set[str] = set()
        if data.follows_outlets:
            self._mastheads = {*data.outlets, *settings.mastheads, *chain(*settings.sides.values())}
            events = anonymize(data.events, data.outlets, self._mastheads)
            self.training_data = dataclasses.replace(data, events=events)

        all_folds = data.folds(settings.seed)
        has_teacher = settings.teacher != "none" and settings.recipe in RECIPES_WITH_TEACHER
        self.tunes_teacher = has_teacher and tunes_teacher(data, bench)
        self.folds = all_folds[: self._fold_limit()]

    def evaluate(self, recipe: str) -> Figures:
        """Cross-validate a method as it is, or a recipe through its ONNX export."""
        return self.figures(self.validate(recipe, distill_methods=False))

    def validate(self, recipe: str, *, distill_methods: bool = True) -> Validation:
        fold_logits = []
        last_model = None
        for number, rows in enumerate(self.folds, 1):
            log.info("%s: fold %d of %d", recipe, number, len(self.folds))
            fitted = self._fit(recipe, self.training_data.without(rows), distill_methods)
            held_out = self.data.take(rows)
            logits = fitted.scorer(held_out.events)
            if self.data.has_few_outlets:
                logits = center_between_labels(held_out, logits)
            fold_logits.append(logits)
            last_model = fitted.model
        return Validation(self.data.take(np.concatenate(self.folds)), np.concatenate(fold_logits), last_model)

    def figures(self, validation: Validation) -> Figures:
        scores = cross_calibrated_scores(validation.data, validation.logits)
        answered = scores.max(axis=1) >= self.min_confidence
        return measure(validation.data, scores, answered)

    def fit_on_all(self, recipe: str, *, distill_methods: bool = True) -> Fitted:
        """Fit on every example, for a model to be served or to be scored on some other set."""
        return self._fit(recipe, self.training_data, distill_methods)

    def draft_manifest(self) -> Manifest:
        """Return what is known of the model before it is fitted and calibrated."""
        settings = self.bench.settings
        return Manifest(
            task=self.task,
            kind=self.data.events[0].kind,
            labels=self.data.labels,
            recipe=settings.recipe,
            calibration=Calibration(scale=1, bias=(0,) * len(self.data.labels)),
            data=TrainingData(
                fingerprint="",
                labeled=len(self.data),
                unlabeled=len(self.bench.unlabeled),
                description=settings.description,
            ),
        )

    def _fit(self, recipe: str, data: Dataset, distill_methods: bool) -> Fitted:
        torch.manual_seed(self.bench.settings.seed)
        if recipe in METHODS and not distill_methods:
            return Fitted(METHODS[recipe](data, self.bench), model=None)
        model = find_recipe(recipe)(data, self.bench)
        if self._mastheads:
            model = ignore_mastheads(model, self._mastheads)
        bundle = package(model, self.draft_manifest(), self.sample_events)
        return Fitted(ClassifierRunner(bundle).logits, model)

    def _fold_limit(self) -> int | None:
        """Return how many of the folds to score. None stands for all."""
        settings = self.bench.settings
        if settings.folds:
            return settings.folds
        has_much_to_encode = settings.teacher != "none" and len(self.data) > _EXAMPLES_FOR_ONE_FOLD
        if self.tunes_teacher or has_much_to_encode:
            return 1
        return None


def _without_labeled_texts(bench: Workbench, data: Dataset) -> Workbench:
    """Unlabeled text can hold copies of the labeled texts, and so of a scoring fold's."""
    labeled_keys = set(data.keys)
    unlabeled = [event for event in bench.unlabeled if text_key(event) not in labeled_keys]
    return dataclasses.replace(bench, unlabeled=unlabeled)


def _min_confidence(settings: TaskSettings, label_count: int) -> float:
    if settings.min_confidence is not None:
        return settings.min_confidence
    return round(_CONFIDENCE_MARGIN + (1 - _CONFIDENCE_MARGIN) / label_count, FIGURE_DECIMALS)
