"""Every trainer, by the name of the runner that serves its models."""

from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import AUTO, TaskSettings
from subtone_training.release.live_model import LiveModel
from subtone_training.release.task import Task
from subtone_training.release.trainers.base import Trainer
from subtone_training.release.trainers.cascade.trainer import CascadeTrainer
from subtone_training.release.trainers.classifier.trainer import ClassifierTrainer
from subtone_training.release.trainers.pairs import PairsTrainer
from subtone_workers.runtime.models.store import ModelStore

TRAINERS: dict[str, type[Trainer[Any]]] = {
    "cascade": CascadeTrainer,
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
    trainer_type = _choose_trainer(task_name, live, settings.tasks[task_name])
    trainer = trainer_type(Task(task_name, settings, store, live))
    trainer.check_settings()
    return trainer


def _choose_trainer(task_name: str, live: LiveModel, options: TaskSettings) -> type[Trainer[Any]]:
    """The recipe decides if it is one trainer's own, and otherwise the live model. A new task is a cascade."""
    usual: type[Trainer[Any]] = CascadeTrainer
    if live.manifest:
        usual = find_trainer(task_name, live.manifest.runner)
    elif options.sides:
        usual = ClassifierTrainer
    for trainer_type in TRAINERS.values():
        if options.recipe in trainer_type.own_recipes:
            return trainer_type
    if options.recipe == AUTO or usual.other_recipes is None or options.recipe in usual.other_recipes:
        return usual
    return ClassifierTrainer
