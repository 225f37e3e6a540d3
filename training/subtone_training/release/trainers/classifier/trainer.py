"""Trains, rebuilds and scores a classifier."""

import logging
from collections.abc import Sequence
from pathlib import Path

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.tasks import AUTO
from subtone_training.data.dataset import Dataset, Example
from subtone_training.data.sources import read_examples
from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.evaluation.catalog import find_recipe
from subtone_training.evaluation.cross_validation import CrossValidator
from subtone_training.evaluation.metrics import Figures
from subtone_training.evaluation.model_labels import examples_for
from subtone_training.evaluation.seen_texts import warn_of_seen_texts
from subtone_training.evaluation.served import predict, score_model
from subtone_training.evaluation.tagging import thresholds_for_precision
from subtone_training.release.gate.on_train import objections_to
from subtone_training.release.trainers.base import Attempt, Evaluation, TrainedModel, Trainer
from subtone_training.release.trainers.classifier.rebuild.attempt import rebuild_classifier
from subtone_training.release.trainers.classifier.training import train_classifier
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner

log = logging.getLogger(__name__)


class ClassifierTrainer(Trainer[ClassifierRunner]):
    """For tasks that give a text one label."""

    learns_from = "labels"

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

    def rebuild(self, base_files: Sequence[Path]) -> Attempt:
        return rebuild_classifier(self.task, base_files)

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
