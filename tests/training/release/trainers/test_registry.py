import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings
from subtone_training.release.trainers.cascade.trainer import CascadeTrainer
from subtone_training.release.trainers.classifier.trainer import ClassifierTrainer
from subtone_training.release.trainers.pairs import PairsTrainer
from subtone_training.release.trainers.registry import TRAINERS, open_trainer
from subtone_workers.core.runners.registry import RUNNERS


def trainer_for(task, **options):
    return open_trainer(task, load_settings(tasks={task: options}))


def test_every_trainer_makes_models_for_a_runner():
    assert TRAINERS.keys() <= RUNNERS.keys()


@pytest.mark.parametrize(
    ("task", "options", "trainer_type"),
    [
        ("intent", {}, ClassifierTrainer),
        ("justification", {}, PairsTrainer),
        ("new", {}, CascadeTrainer),
        ("new", {"kind": "post", "recipe": "distill"}, ClassifierTrainer),
        ("new", {"kind": "post", "recipe": "structure"}, PairsTrainer),
    ],
)
def test_the_recipe_or_else_the_live_model_chooses_the_trainer(task, options, trainer_type):
    assert type(trainer_for(task, **options)) is trainer_type


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("change", {}, "change learns from no labels"),
        ("change", {"recipe": "structure"}, "change learns from no labels"),
        ("new", {"kind": "ticket"}, "there is no kind 'ticket'"),
        ("new", {"kind": "text", "recipe": "structure"}, "is for posts"),
        ("intent", {"kind": "text"}, "labels questions"),
        ("intent", {"recipe": "magic"}, "there is no recipe 'magic'"),
    ],
)
def test_a_task_that_cannot_be_trained_says_why(task, options, message):
    with pytest.raises(SubtoneError, match=message):
        trainer_for(task, **options)
