"""Trains the starter models from the public data, as `starters.toml` says. `make starters` runs it."""

import logging
import shutil
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from subtone_schemas.events import Event
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset
from subtone_training.data.marked_post_files import read_marked_posts
from subtone_training.data.sampling import sample
from subtone_training.data.sources import read_with_fields
from subtone_training.evaluation.cross_validation import CrossValidator
from subtone_training.recipes.structure import STRUCTURE
from subtone_training.recipes.topic_gate import write_background
from subtone_training.recipes.workbench import Workbench
from subtone_training.release.trainers.classifier.training import train_classifier
from subtone_training.release.trainers.pairs import train_pairs
from subtone_workers.core.bundle import Bundle
from subtone_workers.runtime.models.folders import STARTERS, write_bundle

log = logging.getLogger(__name__)
_PLAN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def starter_settings(task: str) -> TaskSettings:
    return TaskSettings(**_PLAN["settings"][task])


def public_events(folder: Path, names: list[str], kind: str) -> Iterator[Event]:
    for event, _ in read_with_fields(_paths(folder, names), Settings().kind(kind), []):
        yield event


def public_dataset(folder: Path, task: str) -> Dataset:
    """Return the examples that a starter classifier learns from."""
    paths = _paths(folder, _PLAN["labeled"][task])
    examples = []
    for event, fields in read_with_fields(paths, _kind_of(task), ["label", "on_topic"]):
        if fields.get("on_topic", True):
            examples.append((event, fields["label"]))
    return Dataset.of(examples, balanced=starter_settings(task).balanced)


def train_starter(folder: Path, task: str) -> Bundle:
    settings = starter_settings(task)
    kind = _kind_of(task)
    if settings.recipe == STRUCTURE:
        (path,) = _paths(folder, _PLAN["labeled"][task])
        return train_pairs(task, read_marked_posts(path, kind), settings)
    if settings.topic_gate:
        write_background(list(public_events(folder, _PLAN["background"], kind.name)))
    data = public_dataset(folder, task)
    unlabeled = sample(public_events(folder, _PLAN["unlabeled"][task], kind.name), settings.unlabeled_limit)
    return train_classifier(CrossValidator(task, data, Workbench(settings, unlabeled))).bundle


def _paths(folder: Path, names: list[str]) -> list[Path]:
    return [folder / f"{name}.jsonl.gz" for name in names]


def _kind_of(task: str) -> Kind:
    return Settings().kind(_PLAN["settings"][task]["kind"])


def main(folder: Path, tasks: list[str]) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)
    for task in tasks or _PLAN["settings"]:
        bundle = train_starter(folder, task)
        shutil.rmtree(STARTERS / task, ignore_errors=True)
        write_bundle(bundle, STARTERS / task)
        log.info("%s: %s", task, bundle.manifest.scores)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
