"""`subtone evaluate`: scores a recipe or a stored model on a labeled file."""

from pathlib import Path

from subtone_schemas.settings import Settings
from subtone_training.evaluation.metrics import Figures
from subtone_training.release.trainers.base import Evaluation
from subtone_training.release.trainers.registry import find_trainer, open_trainer
from subtone_workers.runtime.models.serving import ModelLoader


def evaluate_recipe(task_name: str, settings: Settings, path: Path, recipe: str) -> Figures:
    return open_trainer(task_name, settings).cross_validate(path, recipe)


def evaluate_stored(
    task_name: str, settings: Settings, path: Path, version: str | None, precision: float | None = None
) -> Evaluation:
    """With no version, score the live model. `starter` names the packaged one."""
    task = open_trainer(task_name, settings).task
    if version == "starter":
        version = None
    elif not version:
        version = task.live.version
    model = ModelLoader(settings).load(task.name, version)
    bundle = task.store.bundle(task.name, version)
    # An older version may have another runner than the live one.
    trainer = find_trainer(task.name, model.manifest.runner)(task)
    return trainer.score(model, bundle, path, precision)
