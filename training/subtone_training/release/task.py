"""Joins a task's settings, its files, its archive and its live model."""

import logging
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import torch

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.manifest import Manifest
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import AUTO, TaskSettings
from subtone_training.data.dataset import Dataset, Example
from subtone_training.data.sampling import sample
from subtone_training.data.sources import read_examples, read_with_fields
from subtone_training.evaluation.catalog import RECIPES, RECIPES_WITH_TEACHER
from subtone_training.evaluation.cross_validation import CrossValidator
from subtone_training.recipes.workbench import Workbench
from subtone_training.release.live_model import LiveModel, kind_name_of
from subtone_training.release.provenance.fingerprint import Fingerprint, settings_digest
from subtone_training.release.provenance.label_hashes import LabelHashStore
from subtone_training.release.provenance.lineage import trained_ancestor
from subtone_workers.runtime.archive.examples import KeptExample, kept_examples
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore

log = logging.getLogger(__name__)


class FileContents(NamedTuple):
    examples: list[Example]
    unlabeled: list[Event]


class Task:
    """What `train`, `evaluate` and `rebuild` know of a task. Nothing that it reads includes an erased record."""

    def __init__(self, name: str, settings: Settings, store: ModelStore, live: LiveModel) -> None:
        self.name = name
        self.settings = settings
        self.store = store
        self.live = live
        self.kind = settings.kind(kind_name_of(name, settings, live.manifest))
        self.options = _with_device(_with_live_topic_gate(settings.tasks[name], live.manifest))
        """The task's own settings, with what it inherits from the live model."""
        self.label_hashes = LabelHashStore(settings.model_store_location, name)
        self.archive = Archive(settings.archive_location)
        self.erased_ids = self.archive.erased_ids(self.kind.name)

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that the settings or the live model already have. A new task may have none."""
        if self.options.sides:
            return tuple(self.options.sides)
        if self.live.manifest:
            return self.live.manifest.labels
        return ()

    def settings_digest(self, flags: Collection[str] = (), runner: str = "") -> str:
        """Hash what the user set. What is inherited from the live model is no change of settings."""
        options = self.settings.tasks[self.name]
        if runner == "cascade":
            # Its workers read that from the settings.
            return settings_digest(options, flags, unused=("min_confidence",))
        recipe = options.recipe
        if "recipe" not in options.model_fields_set:
            recipe = self._live_recipe_if_chosen() or recipe
        if recipe in RECIPES and recipe not in RECIPES_WITH_TEACHER:
            return settings_digest(options, flags, unused=("teacher", "tune_teacher"))
        return settings_digest(options, flags)

    def _live_recipe_if_chosen(self) -> str | None:
        """A live model may also be linear because it beat a distilled one, which another teacher could change."""
        if not self.live.manifest:
            return None
        recipe = self.live.manifest.recipe
        for entry in self.store.history(self.name):
            if entry.version == self.live.version and Fingerprint.parse(entry.fingerprint).names_recipe(recipe):
                return recipe
        return None

    def read_files(self, paths: Sequence[Path]) -> FileContents:
        all_examples, all_unlabeled = read_examples(paths, self.kind, self.options.sides, self.labels)
        examples = [(event, label) for event, label in all_examples if event.id not in self.erased_ids]
        if len(examples) < len(all_examples):
            log.info("%d labeled records were erased, and are left out", len(all_examples) - len(examples))
        unlabeled = [event for event in all_unlabeled if event.id not in self.erased_ids]
        return FileContents(examples, unlabeled)

    def live_examples(self) -> list[Example]:
        """Return the kept examples that have one label each."""
        return [(event, label) for event, label in self.kept_examples() if isinstance(label, str)]

    def kept_examples(self) -> list[KeptExample]:
        """Return what `train` was given for the live model, or for the one that it was rebuilt from."""
        version = trained_ancestor(self.store.history(self.name), self.live.version)
        if not version:
            return []
        return list(kept_examples(self.archive, self.kind.name, self.name, version))

    def cross_validator(self, data: Dataset, unlabeled: Iterable[Event]) -> CrossValidator:
        """Prepare to fit on these texts, and on the unlabeled files that the settings name."""
        records = read_with_fields(self.options.unlabeled, self.kind, [])
        from_settings = (event for event, _ in records if event.id not in self.erased_ids)
        pool = sample(chain(unlabeled, from_settings), self.options.unlabeled_limit)
        log.info("%d labeled texts (%s) and %d unlabeled", len(data), ", ".join(data.labels), len(pool))
        return CrossValidator(self.name, data, Workbench(self.options, pool, tagger=self.settings.tagger))


def _with_live_topic_gate(options: TaskSettings, live: Manifest | None) -> TaskSettings:
    """A model that abstains off topic is replaced by one that does too, unless the settings say otherwise."""
    if options.topic_gate is None and live and live.abstention.min_topic is not None:
        return options.model_copy(update={"topic_gate": True})
    return options


def _with_device(options: TaskSettings) -> TaskSettings:
    """Use a GPU where there is one."""
    has_gpu = torch.cuda.is_available()
    if options.device == AUTO:
        return options.model_copy(update={"device": "cuda" if has_gpu else "cpu"})
    if options.device != "cpu" and not (options.device.startswith("cuda") and has_gpu):
        raise SubtoneError(f"PyTorch has no device {options.device} on this machine")
    return options
