"""Every trainer, by the name of the runner that serves its models."""

from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_training.release.task import LiveModel, Task
from subtone_training.release.trainers.base import Trainer
from subtone_training.release.trainers.classifier import ClassifierTrainer
from subtone_training.release.trainers.pairs import PairsTrainer
from subtone_workers.runtime.models.store import ModelStore

TRAINERS: dict[str, type[Trainer[Any]]] = {
    "classifier": ClassifierTrainer,
    "pairs": PairsTrainer,
}
"""A runner that learns from no labels has no entry."""


def find_trainer(task_name: str, runner: str) -> type[Trainer[Any]]:
    if runner not in TRAINERS:
        raise SubtoneError(f"{task_name} learns from no labels; choose another name for a task of your own")
    return TRAINERS[runner]


def open_trainer(task_name: str, settings: Settings) -> Trainer[Any]:
    """Return the trainer of a task, or raise `SubtoneError` if it cannot be trained with these settings."""
    store = ModelStore(settings.model_store_location)
    live = LiveModel.find(store, task_name)
    trainer_type = _choose_trainer(task_name, live, settings.tasks[task_name].recipe)
    trainer = trainer_type(Task(task_name, settings, store, live))
    trainer.check_settings()
    return trainer


def _choose_trainer(task_name: str, live: LiveModel, recipe: str) -> type[Trainer[Any]]:
    """The recipe decides if it is one trainer's own, and otherwise the live model. A new task is a classifier."""
    default: type[Trainer[Any]] = ClassifierTrainer
    if live.manifest:
        default = find_trainer(task_name, live.manifest.runner)
    for trainer_type in TRAINERS.values():
        if recipe in trainer_type.own_recipes:
            return trainer_type
    return default
