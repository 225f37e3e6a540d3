"""Joins a task's settings, its files and the model store."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import torch

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import CHANGE, TaskSettings
from subtone_training.catalog import find_recipe
from subtone_training.dataset import Dataset, Example, text_key
from subtone_training.evaluation import examples_for, score_model, seen_keys
from subtone_training.justification import corpus
from subtone_training.justification import recipe as pairs_recipe
from subtone_training.justification.job import OUR_RECIPE, Evaluation, read_marked
from subtone_training.pipeline import Training
from subtone_training.sources import read_examples, read_with_fields, sample
from subtone_training.workbench import Workbench
from subtone_workers.archive.store import Archive
from subtone_workers.models.bundle import Bundle
from subtone_workers.models.serving import load_model
from subtone_workers.models.store import ModelStore, starter_tasks

log = logging.getLogger(__name__)


class Job:
    def __init__(self, task: str, settings: Settings) -> None:
        self.task, self.settings = task, settings
        if task == CHANGE:
            raise SubtoneError(f"{CHANGE} learns from no labels; choose another name for a task of your own")
        self.store = ModelStore(settings.model_store_location)
        self.live_version = self.store.state(task).live
        has_model = self.live_version or task in starter_tasks()
        self.live = self.store.manifest(task, self.live_version) if has_model else None
        options = settings.tasks[task]
        kind = options.kind or (self.live and self.live.kind)
        if not kind:
            raise SubtoneError(f"{task} is a new task: say what it labels, with --kind")
        if self.live and kind != self.live.kind:
            raise SubtoneError(f"the task {task} labels {self.live.kind}s; choose another name for one on {kind}s")
        if options.device != "cpu" and not (options.device.startswith("cuda") and torch.cuda.is_available()):
            raise SubtoneError(f"PyTorch has no device {options.device} on this machine")
        self.finds_pairs = options.recipe == OUR_RECIPE or bool(self.live and self.live.runner == "pairs")
        if self.finds_pairs and kind != "post":
            raise SubtoneError(f"the recipe {OUR_RECIPE} is for posts")
        if not self.finds_pairs:
            find_recipe(options.recipe)
        if options.topic_gate is None and self.live and self.live.abstention.min_topic is not None:
            options = options.model_copy(update={"topic_gate": True})
        self.kind, self.options = kind, options
        self.labels = tuple(options.sides) or (self.live.labels if self.live else ())
        self.archive = Archive(settings.archive_location)
        self._erased = self.archive.erased_ids(kind)

    def read(self, paths: Sequence[Path]) -> tuple[list[Example], list[Event]]:
        """Return the files' examples and unlabeled events, without those that were erased."""
        mapping = self.settings.input.get(self.kind)
        examples, unlabeled = read_examples(paths, self.kind, mapping, self.options.sides, self.labels)
        kept = [example for example in examples if example[0].id not in self._erased]
        if len(kept) < len(examples):
            log.info("%d labeled records were erased, and are left out", len(examples) - len(kept))
        return kept, [event for event in unlabeled if event.id not in self._erased]

    def train(self, path: Path) -> Bundle:
        if not self.finds_pairs:
            return self.training_on([path]).train()
        if self.options.recipe not in (OUR_RECIPE, TaskSettings().recipe):
            raise SubtoneError(f"only the recipe {OUR_RECIPE} can be served; `subtone evaluate` scores the others")
        return pairs_recipe.train(self.task, self._marked(path), self.options.description, self.options.seed)

    def evaluate(self, path: Path, recipe: str) -> dict[str, float]:
        if self.finds_pairs:
            return Evaluation(self.task, self._marked(path), self.options, self.archive).figures(recipe)
        return self.training_on([path]).evaluate(recipe)

    def _marked(self, path: Path) -> list[corpus.Example]:
        return [each for each in read_marked(path, self.settings.input.get("post")) if each.post.id not in self._erased]

    def training_on(self, paths: Sequence[Path]) -> Training:
        examples, unlabeled = self.read(paths)
        if not examples:
            source = "an outlet that the task's sides name" if self.options.sides else "a `label` column"
            raise SubtoneError(f"no record has {source}")
        return self.training(Dataset.of(examples, balanced=self.options.balanced), unlabeled)

    def training(self, data: Dataset, unlabeled: Iterable[Event]) -> Training:
        more = read_with_fields(self.options.unlabeled, self.kind, self.settings.input.get(self.kind), [])
        allowed = (event for event, _ in more if event.id not in self._erased)
        pool = sample(chain(unlabeled, allowed), self.options.unlabeled_limit)
        log.info("%d labeled texts (%s) and %d unlabeled", len(data), ", ".join(data.labels), len(pool))
        return Training(self.task, data, Workbench(self.options, pool))

    def score_stored(self, path: Path, version: str | None) -> dict[str, float]:
        version = None if version == "starter" else version or self.live_version
        model, bundle = load_model(self.store, self.task, version), self.store.bundle(self.task, version)
        if bundle.manifest.runner == "pairs":
            marked = self._marked(path)
            self._warn_of_seen(bundle, [text_key(each.post) for each in marked])
            return pairs_recipe.figures_of([(model, marked)])
        examples, _ = read_examples([path], self.kind, self.settings.input.get(self.kind), {}, model.manifest.labels)
        data = examples_for(model.manifest, examples)
        self._warn_of_seen(bundle, data.keys)
        return score_model(model, data)

    def _warn_of_seen(self, bundle: Bundle, keys: Sequence[int]) -> None:
        if seen := len(seen_keys(bundle) & set(keys)):
            log.warning("The model was trained on %d of these %d texts, so its scores are too high", seen, len(keys))
