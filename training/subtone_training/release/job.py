"""Joins a task's settings, its files and the model store."""

import logging
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import torch

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data import marked_posts as corpus
from subtone_training.data.dataset import Dataset, Example, text_key
from subtone_training.data.sources import read_examples, read_with_fields, sample
from subtone_training.evaluation.catalog import find_recipe
from subtone_training.evaluation.pairs import OUR_RECIPE, Evaluation, read_marked
from subtone_training.evaluation.served import examples_for, score_model, seen_keys
from subtone_training.recipes import structure as pairs_recipe
from subtone_training.recipes.workbench import Workbench
from subtone_training.release.admission import objections_to
from subtone_training.release.novelty import Inputs, settings_digest
from subtone_training.release.pipeline import Training
from subtone_training.release.tried_labels import TriedLabels, mark_of
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.pairs.runner import PairsRunner
from subtone_workers.runtime.archive.examples import examples_table, keep_examples, kept_examples
from subtone_workers.runtime.archive.purging import purge
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.folders import starter_tasks
from subtone_workers.runtime.models.history import Action
from subtone_workers.runtime.models.serving import ModelLoader
from subtone_workers.runtime.models.store import ModelStore

log = logging.getLogger(__name__)
TRAINED_ON = "trained on"
"""Begins the note of each change that `train` makes."""


@dataclass(frozen=True)
class Proposal:
    """A model from `train`, with the examples to keep for it and the reasons not to make it live."""

    bundle: Bundle
    examples: list[Example]
    objections: list[str]


class Job:
    def __init__(self, task: str, settings: Settings, flags: Collection[str] = ()) -> None:
        """`flags` names the settings that came from the command line."""
        self._flags = flags
        self.task, self.settings = task, settings
        self.store = ModelStore(settings.model_store_location)
        self.tried_labels = TriedLabels(settings.model_store_location, task)
        self.live_version = self.store.state(task).live
        has_model = self.live_version or task in starter_tasks()
        self.live = self.store.manifest(task, self.live_version) if has_model else None
        if self.live and self.live.runner not in ("classifier", "pairs"):
            raise SubtoneError(f"{task} learns from no labels; choose another name for a task of your own")
        options = settings.tasks[task]
        kind = options.kind or (self.live and self.live.kind)
        kind = kind or next((listing.name for listing in settings.all_kinds if task in listing.tasks), None)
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
        examples, unlabeled = read_examples(paths, self.settings.kind(self.kind), self.options.sides, self.labels)
        kept = [example for example in examples if example[0].id not in self._erased]
        if len(kept) < len(examples):
            log.info("%d labeled records were erased, and are left out", len(examples) - len(kept))
        return kept, [event for event in unlabeled if event.id not in self._erased]

    def live_examples(self) -> list[Example]:
        """Return what `train` was given for the live model, or for the one that it was rebuilt from."""
        history = self.store.history(self.task)
        version = self.live_version
        for before, entry in reversed(list(pairwise(history))):
            is_rebuilt = (
                entry.action in ("promote", "refuse") and entry.figures and not entry.note.startswith(TRAINED_ON)
            )
            if is_rebuilt and entry.version == version:
                version = before.live
        return list(kept_examples(self.archive, self.kind, self.task, version)) if version else []

    def train(self, path: Path) -> Proposal:
        if not self.finds_pairs:
            data, unlabeled = self._read_dataset([path])
            trained = self.training(data, unlabeled).run()
            objections = objections_to(trained, self._sound_live_bundle(), self.live_examples())
            return Proposal(trained.bundle, data.examples, objections)
        if self.options.recipe not in (OUR_RECIPE, TaskSettings().recipe):
            raise SubtoneError(f"only the recipe {OUR_RECIPE} can be served; `subtone evaluate` scores the others")
        bundle = pairs_recipe.train(self.task, self._marked(path), self.options.description, self.options.seed)
        return Proposal(bundle, [], [])

    def store_trained(self, proposal: Proposal, action: Action | None, path: Path) -> None:
        """The examples go first, so that no model is live without them."""
        manifest = proposal.bundle.manifest
        if proposal.examples:
            self.tried_labels.keep(manifest.version, map(mark_of, proposal.examples))
            keep_examples(self.archive, self.task, manifest.version, proposal.examples)
            # An erasure that came during the training could not see them.
            purge(self.archive, examples_table(self.kind))
        self.store.add(proposal.bundle)
        if action:
            inputs = Inputs(manifest.data.fingerprint, settings_digest(self.settings.tasks[self.task], self._flags))
            note = f"{TRAINED_ON} {path.name}"
            if proposal.objections:
                note += f"{', and forced' if action == 'train' else ''}: {'. '.join(proposal.objections)}"
            self.store.record(self.task, action, manifest.version, note, manifest.scores, str(inputs))

    def cost_of(self, model: ClassifierRunner, events: Sequence[Event]) -> float:
        """Return a model's CPU time, in that of the starter model of its kind."""
        starter = ModelLoader(self.settings).load("hyperpartisan" if self.kind == "article" else "intent", None)
        return _seconds(model, events) / _seconds(starter, events)

    def _sound_live_bundle(self) -> Bundle | None:
        """A live model that is damaged must not keep its replacement out."""
        if not self.live:
            return None
        try:
            return self.store.bundle(self.task, self.live_version)
        except SubtoneError as error:
            log.warning("There is no comparison with the live model: %s", error)
            return None

    def evaluate(self, path: Path, recipe: str) -> dict[str, float]:
        if self.finds_pairs:
            return Evaluation(self.task, self._marked(path), self.options, self.archive).figures(recipe)
        return self.training(*self._read_dataset([path])).evaluate(recipe)

    def _marked(self, path: Path) -> list[corpus.Example]:
        return [each for each in read_marked(path, self.settings.kind("post")) if each.post.id not in self._erased]

    def _read_dataset(self, paths: Sequence[Path]) -> tuple[Dataset, list[Event]]:
        examples, unlabeled = self.read(paths)
        if not examples:
            source = "an outlet that the task's sides name" if self.options.sides else "a `label` column"
            raise SubtoneError(f"no record has {source}")
        return Dataset.of(examples, balanced=self.options.balanced), unlabeled

    def training(self, data: Dataset, unlabeled: Iterable[Event]) -> Training:
        more = read_with_fields(self.options.unlabeled, self.settings.kind(self.kind), [])
        allowed = (event for event, _ in more if event.id not in self._erased)
        pool = sample(chain(unlabeled, allowed), self.options.unlabeled_limit)
        log.info("%d labeled texts (%s) and %d unlabeled", len(data), ", ".join(data.labels), len(pool))
        return Training(self.task, data, Workbench(self.options, pool))

    def score_stored(self, path: Path, version: str | None) -> dict[str, float]:
        version = None if version == "starter" else version or self.live_version
        model, bundle = ModelLoader(self.settings).load(self.task, version), self.store.bundle(self.task, version)
        if isinstance(model, PairsRunner):
            marked = self._marked(path)
            self._warn_of_seen(bundle, [text_key(each.post) for each in marked])
            return pairs_recipe.figures_of([(model, marked)])
        assert isinstance(model, ClassifierRunner)
        examples, _ = read_examples([path], self.settings.kind(self.kind), {}, model.manifest.labels)
        data = examples_for(model.manifest, examples)
        self._warn_of_seen(bundle, data.keys)
        return score_model(model, data)

    def _warn_of_seen(self, bundle: Bundle, keys: Sequence[int]) -> None:
        if seen := len(seen_keys(bundle) & set(keys)):
            log.warning("The model was trained on %d of these %d texts, so its scores are too high", seen, len(keys))


def _seconds(model: Runner[Any], events: Sequence[Event]) -> float:
    times = []
    for _ in range(5):
        start = time.thread_time()
        score([model], events[:2000])
        times.append(time.thread_time() - start)
    return min(times)
