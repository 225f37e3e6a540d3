"""Trainings small enough for a test."""

from subtone_schemas.tasks import TaskSettings
from subtone_training.evaluation.cross_validation import CrossValidator
from subtone_training.recipes.workbench import Workbench
from subtone_training.release.trainers.classifier.training import train_classifier

SMALL = {"teacher": "none", "folds": 1, "width": 16, "embedding_size": 16, "cutoff": 20}


def small_bench(unlabeled=(), **settings):
    return Workbench(TaskSettings(**SMALL | settings), unlabeled)


def small_validator(data, unlabeled=(), **settings):
    return CrossValidator("desk", data, small_bench(unlabeled, **settings))


def train_small(data, unlabeled=(), **settings):
    return train_classifier(small_validator(data, unlabeled, **settings)).bundle
