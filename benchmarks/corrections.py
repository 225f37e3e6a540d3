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
from typing import Any

import numpy as np

from subtone_schemas.events import Feedback, Question
from subtone_schemas.loading import load_settings
from subtone_schemas.position import Position
from subtone_training.evaluation.metrics import auc
from subtone_training.evaluation.served import calibrated_logits
from subtone_training.release.job import Job
from subtone_training.release.rebuild import rebuild
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore

Record = dict[str, Any]
_AS_INTENT = {"subjective": "conversational", "objective": "informational"}


def _read(path: Path, seed: int) -> list[Record]:
    with gzip.open(path) as lines:
        records = [json.loads(line) for line in lines]
    random.Random(seed).shuffle(records)
    return records


def _event(record: Record) -> Question:
    return Question(id=str(record["id"]), title=record.get("title") or record.get("text"), body=record.get("body"))


class Deployment:
    """A model store and an archive, whose users correct some of the live model's errors."""

    def __init__(self, home: Path, task: str, teacher: str | None) -> None:
        self._home = home
        self._task = task
        options = {"kind": "question"} | ({"teacher": teacher} if teacher else {})
        self._settings = load_settings(home=home, tasks={task: options})
        self._archive = Archive(self._settings.archive_location)
        self._store = ModelStore(self._settings.model_store_location)

    @property
    def live(self) -> ClassifierRunner:
        return ClassifierRunner(self._store.bundle(self._task, self._store.state(self._task).live))

    def train(self, records: list[Record]) -> None:
        path = self._home / "labels.jsonl"
        rows = ({"id": each.id, "title": each.title, "body": each.body} for each in map(_event, records))
        lines = (json.dumps(row | {"label": each["label"]}) for row, each in zip(rows, records, strict=True))
        path.write_text("\n".join(lines))
        job = Job(self._task, self._settings)
        job.store_trained(job.train(path), "train", path)

    def stream(self, records: list[Record], is_reported: Callable[[Record], bool], others_archived: float) -> int:
        """Archive the records and the corrections, and return how many of those there are."""
        model = self.live
        answers = calibrated_logits(model, list(map(_event, records))).argmax(axis=1)
        draw = random.Random(0)
        events = []
        feedback = []
        for record, answer in zip(records, answers, strict=True):
            is_corrected = model.manifest.labels[answer] != record["label"] and is_reported(record)
            if is_corrected:
                feedback.append(Feedback(str(record["id"]), self._task, record["label"]))
            if is_corrected or draw.random() < others_archived:
                events.append(_event(record))
        position = Position(time.time_ns() // 10**6, 0, 0)
        raw = tables.raw("question")
        self._archive.append(raw, tables.struct_rows(raw, events, [position] * len(events)))
        self._archive.append(tables.FEEDBACK, tables.struct_rows(tables.FEEDBACK, feedback, [position] * len(feedback)))
        return len(feedback)

    def rebuild(self) -> str:
        return rebuild(self._task, self._settings, [])[0]

    def figures(self, records: list[Record]) -> str:
        model = self.live
        logits = calibrated_logits(model, list(map(_event, records)))
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        targets = np.array([model.manifest.labels.index(record["label"]) for record in records])
        return f"{np.mean(logits.argmax(axis=1) == targets):.3f} | {auc(targets, logits):.3f}"


def measure(task: str, taught: list[Record], stream: list[Record], fresh: list[Record], teacher: str | None) -> None:
    draw = random.Random(0)
    label = min(record["label"] for record in stream)
    users: dict[str, tuple[Callable[[Record], bool], float, int]] = {
        "all errors": (lambda _: True, 1, 1),
        "all errors, in three rebuilds": (lambda _: True, 1, 3),
        "three errors in ten": (lambda _: draw.random() < 0.3, 1, 1),
        "errors on one label": (lambda record: record["label"] == label, 1, 1),
        "all errors, a tenth of the rest archived": (lambda _: True, 0.1, 1),
        "all errors, nothing else archived": (lambda _: True, 0, 1),
    }
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder, "start")
        start.mkdir()
        trained = Deployment(start, task, teacher)
        if taught:
            trained.train(taught)
        print(f"| {task} | before | | | {trained.figures(fresh)} |", flush=True)
        for name, (is_reported, others_archived, rounds) in users.items():
            deployment = Deployment(shutil.copytree(start, Path(folder, name)), task, teacher)
            corrections = 0
            outcomes = []
            for number in range(rounds):
                corrections += deployment.stream(stream[number::rounds], is_reported, others_archived)
                outcomes.append(deployment.rebuild())
            print(f"| | {name} | {corrections} | {', '.join(outcomes)} | {deployment.figures(fresh)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--teacher", help="Default: that of `subtone train`.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Model | Corrected | Corrections | Outcome | Accuracy | AUC |\n" + "|---" * 6 + "|")
    questions = _read(options.data / "questions_intent.jsonl.gz", options.seed)
    measure("trained", questions[:600], questions[600:2200], questions[2200:], options.teacher)
    # The starter model of `intent` has learned from that whole file, so it meets another forum's questions.
    forum = _read(options.data / "questions_subjectivity.jsonl.gz", options.seed)
    forum = [record | {"label": _AS_INTENT[record["label"]]} for record in forum]
    measure("intent", [], forum[:850], forum[850:], options.teacher)


if __name__ == "__main__":
    main()
