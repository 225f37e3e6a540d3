"""Measures rebuilds on corrections alone: accuracy and AUC on fresh texts, before and after."""

import argparse
import gzip
import json
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from subtone_schemas.events import Feedback, Question
from subtone_schemas.loading import load_settings
from subtone_schemas.position import Position
from subtone_training.evaluation.metrics import Floats, auc
from subtone_training.evaluation.served import calibrated_logits
from subtone_training.release.rebuild.run import RebuildOutcome, rebuild
from subtone_training.release.train import train
from subtone_workers.core.runners.cascade.runner import CascadeRunner
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore

Record = dict[str, Any]
Model = CascadeRunner | ClassifierRunner
_AS_INTENT = {"subjective": "conversational", "objective": "informational"}


class Quality(NamedTuple):
    accuracy: float
    auc: float

    def as_cells(self) -> str:
        return f"{self.accuracy:.3f} | {self.auc:.3f}"


class Scenario(NamedTuple):
    """How users give feedback."""

    name: str
    is_reported: Callable[[Record], bool]
    """Whether an error on this record gets corrected."""
    others_archived: float = 1
    """The share of the uncorrected records that the archive has."""
    rebuilds: int = 1


class Deployment:
    """A model store and an archive, whose users correct some of the live model's errors."""

    def __init__(self, home: Path, task: str, teacher: str | None, recipe: str | None = None) -> None:
        self._home = home
        self._task = task
        options = {"kind": Question.kind}
        if teacher:
            options["teacher"] = teacher
        if recipe:
            options["recipe"] = recipe
        self._settings = load_settings(home=home, tasks={task: options})
        self._archive = Archive(self._settings.archive_location)
        self._store = ModelStore(self._settings.model_store_location)

    @property
    def live(self) -> Model:
        version = self._store.state(self._task).live
        bundle = self._store.bundle(self._task, version)
        if bundle.manifest.runner == "cascade":
            return CascadeRunner(bundle)
        return ClassifierRunner(bundle)

    def train(self, records: list[Record]) -> None:
        lines = []
        for record in records:
            question = _question(record)
            row = {"id": question.id, "title": question.title, "body": question.body, "label": record["label"]}
            lines.append(json.dumps(row))
        path = self._home / "labels.jsonl"
        path.write_text("\n".join(lines))
        train(self._task, self._settings, path, force=True)

    def stream(self, records: list[Record], is_reported: Callable[[Record], bool], others_archived: float) -> int:
        """Archive the records and the corrections, and return how many of those there are."""
        model = self.live
        questions = list(map(_question, records))
        predictions = _logits(model, questions).argmax(axis=1)
        draw = random.Random(0)
        archived = []
        feedback = []
        for record, question, prediction in zip(records, questions, predictions, strict=True):
            is_wrong = model.manifest.labels[prediction] != record["label"]
            is_corrected = is_wrong and is_reported(record)
            if is_corrected:
                feedback.append(Feedback(question.id, self._task, record["label"]))
            if is_corrected or draw.random() < others_archived:
                archived.append(question)
        position = Position(time.time_ns() // 10**6, 0, 0)
        raw = tables.raw(Question.kind)
        self._archive.append(raw, tables.struct_rows(raw, archived, [position] * len(archived)))
        self._archive.append(tables.FEEDBACK, tables.struct_rows(tables.FEEDBACK, feedback, [position] * len(feedback)))
        return len(feedback)

    def rebuild(self) -> RebuildOutcome:
        return rebuild(self._task, self._settings, []).outcome

    def quality_on(self, records: list[Record]) -> Quality:
        model = self.live
        logits = _logits(model, list(map(_question, records)))
        log_scores = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        targets = np.array([model.manifest.labels.index(record["label"]) for record in records])
        accuracy = float(np.mean(log_scores.argmax(axis=1) == targets))
        return Quality(accuracy, auc(targets, log_scores))


def _logits(model: Model, questions: list[Question]) -> Floats:
    if isinstance(model, CascadeRunner):
        return model.answer_events(questions).logits
    return calibrated_logits(model, questions)


def _question(record: Record) -> Question:
    title = record.get("title") or record.get("text")
    return Question(id=str(record["id"]), title=title, body=record.get("body"))


def _read_shuffled(path: Path, seed: int) -> list[Record]:
    with gzip.open(path) as lines:
        records = [json.loads(line) for line in lines]
    random.Random(seed).shuffle(records)
    return records


def _scenarios(stream: list[Record]) -> list[Scenario]:
    draw = random.Random(0)
    first_label = min(record["label"] for record in stream)
    return [
        Scenario("all errors", lambda _: True),
        Scenario("all errors, in three rebuilds", lambda _: True, rebuilds=3),
        Scenario("three errors in ten", lambda _: draw.random() < 0.3),
        Scenario("errors on one label", lambda record: record["label"] == first_label),
        Scenario("all errors, a tenth of the rest archived", lambda _: True, others_archived=0.1),
        Scenario("all errors, nothing else archived", lambda _: True, others_archived=0),
    ]


def _run_scenario(deployment: Deployment, scenario: Scenario, stream: list[Record], fresh: list[Record]) -> None:
    corrections = 0
    outcomes = []
    for number in range(scenario.rebuilds):
        records = stream[number :: scenario.rebuilds]
        corrections += deployment.stream(records, scenario.is_reported, scenario.others_archived)
        outcomes.append(deployment.rebuild())
    quality = deployment.quality_on(fresh)
    print(f"| | {scenario.name} | {corrections} | {', '.join(outcomes)} | {quality.as_cells()} |", flush=True)


def measure(
    task: str,
    training: list[Record],
    stream: list[Record],
    fresh: list[Record],
    teacher: str | None,
    recipe: str | None = None,
) -> None:
    """Run each scenario from the same first model. With no training records, that is the task's starter model."""
    with tempfile.TemporaryDirectory() as folder:
        first_home = Path(folder, "start")
        first_home.mkdir()
        first = Deployment(first_home, task, teacher, recipe)
        if training:
            first.train(training)
        print(f"| {task} | before | | | {first.quality_on(fresh).as_cells()} |", flush=True)
        for scenario in _scenarios(stream):
            home = shutil.copytree(first_home, Path(folder, scenario.name))
            _run_scenario(Deployment(home, task, teacher, recipe), scenario, stream, fresh)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--teacher", help="Default: that of `subtone train`.")
    parser.add_argument("--recipe", default="distill", help="Of the trained model. Also: cascade.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Model | Corrected | Corrections | Outcome | Accuracy | AUC |")
    print("|---|---|---|---|---|---|")
    questions = _read_shuffled(options.data / "questions_intent.jsonl.gz", options.seed)
    measure("trained", questions[:600], questions[600:2200], questions[2200:], options.teacher, options.recipe)
    # The starter model of `intent` has learned from that whole file, so it meets another forum's questions.
    forum = _read_shuffled(options.data / "questions_subjectivity.jsonl.gz", options.seed)
    for record in forum:
        record["label"] = _AS_INTENT[record["label"]]
    measure("intent", [], forum[:850], forum[850:], options.teacher)


if __name__ == "__main__":
    main()
