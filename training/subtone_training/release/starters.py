"""Trains the starter models from the public data, for `make starters`."""

import logging
import shutil
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from subtone_schemas.events import Event
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset
from subtone_training.data.sources import read_with_fields, sample
from subtone_training.evaluation.pairs import OUR_RECIPE, read_marked
from subtone_training.recipes import structure as recipe
from subtone_training.recipes.topic_gate import write_background
from subtone_training.recipes.workbench import Workbench
from subtone_training.release.pipeline import Training
from subtone_workers.runtime.models.folders import STARTERS, write_bundle

log = logging.getLogger(__name__)
_PLAN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def starter_settings(task: str) -> TaskSettings:
    return TaskSettings(**_PLAN["settings"][task])


def _paths(folder: Path, names: list[str]) -> list[Path]:
    return [folder / f"{name}.jsonl.gz" for name in names]


def public_events(folder: Path, names: list[str], kind: str) -> Iterator[Event]:
    return (event for event, _ in read_with_fields(_paths(folder, names), Settings().kind(kind), []))


def public_dataset(folder: Path, task: str) -> Dataset:
    settings = starter_settings(task)
    assert settings.kind
    records = read_with_fields(
        _paths(folder, _PLAN["labeled"][task]), Settings().kind(settings.kind), ["label", "on_topic"]
    )
    examples = ((event, fields["label"]) for event, fields in records if fields.get("on_topic", True))
    return Dataset.of(examples, balanced=settings.balanced)


def public_workbench(folder: Path, task: str) -> Workbench:
    settings = starter_settings(task)
    assert settings.kind
    unlabeled = public_events(folder, _PLAN["unlabeled"][task], settings.kind)
    return Workbench(settings, sample(unlabeled, settings.unlabeled_limit))


def main(folder: Path, tasks: list[str]) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)
    for task in tasks or _PLAN["settings"]:
        settings = starter_settings(task)
        if settings.topic_gate:
            write_background(list(public_events(folder, _PLAN["background"], "article")))
        if settings.recipe == OUR_RECIPE:
            examples = read_marked(_paths(folder, _PLAN["labeled"][task])[0], Settings().kind("post"))
            bundle = recipe.train(task, examples, settings.description, settings.seed)
        else:
            bundle = Training(task, public_dataset(folder, task), public_workbench(folder, task)).train()
        shutil.rmtree(STARTERS / task, ignore_errors=True)
        write_bundle(bundle, STARTERS / task)
        log.info("%s: %s", task, bundle.manifest.scores)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
