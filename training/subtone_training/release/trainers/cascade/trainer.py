"""Trains a team's own task: one label a text or any number, in any language, from label names to many examples."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.manifest import Manifest, Reading
from subtone_schemas.tasks import AUTO
from subtone_training.data.dataset import MAX_LABELS, MIN_EXAMPLES_PER_LABEL, Dataset, TooFewLabelsError, text_key
from subtone_training.data.sampling import sample
from subtone_training.data.sources import read_with_fields
from subtone_training.data.tagged_dataset import TaggedDataset
from subtone_training.data.tagged_files import TaggedExample, TaggedFiles, read_descriptions, read_tagged
from subtone_training.evaluation.metrics import Figures
from subtone_training.evaluation.seen_texts import warn_of_seen_texts
from subtone_training.evaluation.tagging import measure_tagging, thresholds_for_precision, weaknesses
from subtone_training.recipes.cascade.in_parallel import in_parallel
from subtone_training.release.bundling.cascade import RUNNER, are_english
from subtone_training.release.gate.cascade_on_train import Live, objections_to
from subtone_training.release.trainers.base import Attempt, Evaluation, TrainedModel, Trainer
from subtone_training.release.trainers.cascade.examples import (
    MOST_LABELS,
    check_label_count,
    kept_form,
    tagged_form,
    with_known_labels,
)
from subtone_training.release.trainers.cascade.rebuild.attempt import rebuild_cascade
from subtone_training.release.trainers.cascade.rebuild.collected import collect
from subtone_training.release.trainers.cascade.training import LINEAR, Materials, train_cascade
from subtone_training.release.trainers.classifier.trainer import ClassifierTrainer
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.decisions import scores_of
from subtone_workers.core.runners.cascade.runner import CascadeRunner
from subtone_workers.core.runners.scores import unscorable_rows
from subtone_workers.core.text.batch import blocks
from subtone_workers.runtime.models.serving import ModelLoader

log = logging.getLogger(__name__)
_RARE = 3
"""A label with fewer examples than this is learned, but poorly."""
_MOST_EXAMPLES = 200_000


class CascadeTrainer(Trainer[CascadeRunner]):
    own_recipes = (RUNNER,)
    other_recipes = (LINEAR,)
    learns_from = "labels"

    def check_settings(self) -> None:
        if self.task.options.sides:
            raise SubtoneError("the recipe cascade cannot hide outlets' names, which `sides` needs; use distill")

    def train(self, path: Path | None) -> TrainedModel:
        descriptions = self._descriptions()
        files = self.read_files([path] if path else [], descriptions)
        if not files.examples and not descriptions:
            raise SubtoneError("no record has a `label` column")
        if not descriptions and self._suits_a_classifier(files):
            examples = [(event, label) for event, (label,) in files.examples]
            return ClassifierTrainer(self.task).train_on(examples, files.unlabeled)

        materials = self.materials(files, descriptions)
        trained = train_cascade(materials)
        objections = objections_to(trained.bundle, trained.held_out, self._live(materials.dataset))
        return TrainedModel(trained.bundle, kept_form(materials.dataset), objections, trained.notes)

    def rebuild(self, base_files: Sequence[Path]) -> Attempt:
        descriptions = self._descriptions()
        files = self.read_files([*self.task.options.base, *base_files], descriptions)
        collected = collect(self.task, files, descriptions)
        if not self.task.live.manifest and not descriptions and self._suits_a_classifier(collected.as_files()):
            return ClassifierTrainer(self.task).rebuild(base_files)
        return rebuild_cascade(self.task, collected)

    def cross_validate(self, path: Path, recipe: str) -> Figures:
        descriptions = self._descriptions()
        files = self.read_files([path], descriptions)
        if not descriptions and self._suits_a_classifier(files):
            examples = [(event, label) for event, (label,) in files.examples]
            return ClassifierTrainer(self.task).cross_validator(examples, files.unlabeled).evaluate(recipe)
        return train_cascade(self.materials(files, descriptions)).bundle.manifest.scores

    def score(self, model: CascadeRunner, bundle: Bundle, path: Path, precision: float | None = None) -> Evaluation:
        manifest = model.manifest
        files = read_tagged([path], self.task.kind, manifest.labels, manifest.is_multi_label)
        examples = with_known_labels(files.examples, manifest.labels, manifest.is_multi_label)
        if not examples:
            raise SubtoneError("no record has one of the model's labels")
        # Every row counts, repeats too, so that the figures are those of the file as it is.
        dataset = TaggedDataset.of_every_row(examples, manifest.labels, manifest.is_multi_label, manifest.reading)
        warn_of_seen_texts(bundle, dataset.keys)

        def scores_and_tier(texts: Sequence[str]) -> np.ndarray:
            answers = model.answer(texts)
            return np.column_stack([scores_of(answers.logits, manifest.is_multi_label), answers.is_from_teacher])

        columns = in_parallel(scores_and_tier, dataset.data.texts, "Scoring")
        scores = columns[:, :-1]
        scores[_refused_rows([example.event for example in dataset.examples], manifest)] = 0
        figures = measure_tagging(scores, model.thresholds, dataset.data)
        if model.has_both_tiers:
            figures["encoder_share"] = round(float(columns[:, -1].mean()), 4)
        if precision is not None:
            figures |= thresholds_for_precision(scores, dataset.data, precision)
        return Evaluation(figures, weaknesses(scores, model.thresholds, dataset.data))

    def read_files(self, paths: Sequence[Path], descriptions: Mapping[str, str]) -> TaggedFiles:
        """Leave out erased records. The live model tells whether a text may have several labels, if it may."""
        live = self.task.live.manifest
        is_multi_label = self.task.options.multi_label
        if is_multi_label is None and live and live.is_multi_label:
            is_multi_label = True
        files = read_tagged(paths, self.task.kind, [*descriptions, *self.task.labels], is_multi_label)
        erased_ids = self.task.erased_ids
        examples = [example for example in files.examples if example.event.id not in erased_ids]
        if len(examples) < len(files.examples):
            log.info("%d labeled records were erased, and are left out", len(files.examples) - len(examples))
        unlabeled = [event for event in files.unlabeled if event.id not in erased_ids]
        return TaggedFiles(examples, unlabeled, files.is_multi_label)

    def materials(self, files: TaggedFiles, descriptions: Mapping[str, str]) -> Materials:
        options = self.task.options
        examples = files.examples
        labels = list(descriptions)
        if descriptions:
            examples = with_known_labels(examples, labels, files.is_multi_label)
        else:
            labels = sorted(set(chain.from_iterable(example.labels for example in examples)))
        check_label_count(labels, files.is_multi_label)

        reading = Reading(fields=options.fields)
        dataset = TaggedDataset.of(_at_most(examples, _MOST_EXAMPLES), labels, files.is_multi_label, reading)
        if not len(dataset) and not descriptions:
            raise TooFewLabelsError("no example is left, since each text is blank or has conflicting labels")
        unlabeled = self._unlabeled(files.unlabeled)
        log.info("%d labeled texts with %d labels, and %d unlabeled", len(dataset), len(labels), len(unlabeled))
        rare_count = np.count_nonzero(dataset.data.label_counts < _RARE)
        if rare_count and len(dataset):
            log.info("%d labels have under %d examples. They are kept, and more would help", rare_count, _RARE)
        return Materials(self.task.name, self.task.kind.name, options, dataset, descriptions, unlabeled)

    def _descriptions(self) -> dict[str, str]:
        if self.task.options.labels is None:
            return {}
        return read_descriptions(self.task.options.labels)

    def _unlabeled(self, in_files: Sequence[Event]) -> list[Event]:
        options = self.task.options
        records = read_with_fields(options.unlabeled, self.task.kind, [])
        from_settings = (event for event, _ in records if event.id not in self.task.erased_ids)
        return sample(chain(in_files, from_settings), options.unlabeled_limit)

    def _suits_a_classifier(self, files: TaggedFiles) -> bool:
        """Where it can hold the task, that runner is quicker for `linear`, and its training hides outlets' names."""
        options = self.task.options
        if files.is_multi_label or options.recipe == RUNNER:
            return False
        label_counts = Counter(example.labels for example in files.examples)
        if not 2 <= len(label_counts) <= MAX_LABELS or min(label_counts.values()) < MIN_EXAMPLES_PER_LABEL:
            return False
        events = [example.event for example in files.examples]
        labels = sorted(label for (label,) in label_counts)
        targets = np.array([labels.index(label) for _, (label,) in files.examples])
        wants_classifier = options.recipe != AUTO or options.topic_gate or options.balanced
        if not wants_classifier and not Dataset(events, targets, tuple(labels)).follows_outlets:
            return False
        return are_english(events, Reading())

    def _live(self, dataset: TaggedDataset) -> Live | None:
        """A live model that is damaged must not keep its replacement out."""
        task = self.task
        if not task.live.manifest:
            return None
        try:
            bundle = task.store.bundle(task.name, task.live.version)
            runner = ModelLoader(task.settings).open(bundle)
        except SubtoneError as error:
            log.warning("There is no comparison with the live model: %s", error)
            return None
        labels = dataset.data.labels
        is_multi_label = dataset.data.is_multi_label
        examples = with_known_labels(tagged_form(task.kept_examples()), labels, is_multi_label, quietly=True)
        kept = TaggedDataset.of(examples, labels, is_multi_label, task.live.manifest.reading)
        if isinstance(runner, CascadeRunner):
            return Live(bundle, runner, kept)
        return Live(bundle, runner, kept, keys_of=_classifier_keys)


def _classifier_keys(dataset: TaggedDataset) -> list[int]:
    return [text_key(example.event) for example in dataset.examples]


def _refused_rows(events: Sequence[Event], manifest: Manifest) -> list[int]:
    """Return the texts that a worker would not score, such as those in another language."""
    rows = []
    start = 0
    for block in blocks(events):
        rows += [start + row for row in unscorable_rows(block.tokenized(manifest.reading), manifest.abstention)]
        start += len(block.events)
    return rows


def _at_most(examples: Sequence[TaggedExample], limit: int) -> Sequence[TaggedExample]:
    """Thin out a large file evenly, but keep the first examples of every label."""
    if len(examples) <= limit:
        return examples
    always_kept = limit // (10 * MOST_LABELS)
    kept = []
    label_counts = Counter[str]()
    for place, row in enumerate(np.random.default_rng(0).permutation(len(examples)).tolist()):
        example = examples[row]
        if place < limit or any(label_counts[label] < always_kept for label in example.labels):
            kept.append(example)
            label_counts.update(example.labels)
    log.info("Training on a sample of %d of the %d examples, which bounds its time", len(kept), len(examples))
    return kept
