"""Measures Subtone through its commands, with default settings."""

import json
import math
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from benchmarks.common import Record, write_lines
from benchmarks.tagging.cases import Case, Texts, without_labels
from benchmarks.tagging.processes import Finished, run_measured
from benchmarks.tagging.results import Refusals, Result, Serving, Training, refused_at_common_threshold

EFFORTS = ("auto", "fast", "best")
_TASK = "tags"
_HOME = "home"
_START_UPS = 3
_MOST_GROWTH = 10


class SubtoneRun:
    """`timed_seconds` is the least CPU time, beyond start-up, from which a speed is taken."""

    def __init__(self, case: Case, texts: Texts, folder: Path, timed_seconds: float) -> None:
        self._case = case
        self._texts = texts
        self._folder = folder
        self._timed_seconds = timed_seconds

    def train(self) -> Result:
        if self._texts.training:
            trained = self._subtone("train", write_lines(self._folder / "train.jsonl", self._texts.training))
        else:
            names = self._folder / "labels.toml"
            names.write_text("".join(f'{json.dumps(label)} = ""\n' for label in self._texts.labels))
            trained = self._subtone("train", "--labels", names)
        return self._result(trained)

    def rebuild(self, trained_in: Path) -> Result:
        """Go on from a copy of what `train` left in that folder, with the unlabeled texts in the archive."""
        home = self._folder / _HOME
        shutil.copytree(trained_in / _HOME, home)
        unlabeled = write_lines(self._folder / "unlabeled.jsonl", self._texts.unlabeled)
        run_measured([sys.executable, "-m", "benchmarks.tagging.archiving", unlabeled, home / "archive"], self._folder)
        rebuilt = self._subtone("rebuild")
        outcome = rebuilt.output.read_text().strip().removeprefix(f"{_TASK}: ")
        return self._result(rebuilt, note=outcome)

    def _result(self, trained: Finished, note: str = "") -> Result:
        training = Training(trained.seconds, trained.cpu_seconds, trained.megabytes)
        return Result(training, {effort: self._serving(effort) for effort in EFFORTS}, note)

    def _serving(self, effort: str) -> Serving:
        test_file = write_lines(self._folder / "test.jsonl", self._texts.test)
        evaluated = self._subtone("evaluate", test_file, "--json", effort=effort)
        figures = json.loads(evaluated.output.read_text())
        labeled = self._label(self._texts.test, effort)
        results = _results_in(labeled.output)
        refusals = None
        if self._texts.off_topic:
            off_topic = self._label(self._texts.off_topic, effort)
            refusals = _refusals(_results_in(off_topic.output), results)
        return Serving(
            quality=figures[self._case.figure],
            cpu_seconds_per_text=self._cpu_seconds_per_text(labeled, effort),
            refusals=refusals,
            # A bundle with a teacher alone names no tier.
            teacher_share=mean(result.get("tier") != "student" for result in results),
            megabytes=labeled.megabytes,
        )

    def _cpu_seconds_per_text(self, one_pass: Finished, effort: str) -> float:
        """Repeat the test texts until their time stands out from that of starting the command."""
        test = self._texts.test
        start_up = min(self._label(test[:1], effort).cpu_seconds for _ in range(_START_UPS))
        passes = 1
        seconds = one_pass.cpu_seconds - start_up
        while seconds < self._timed_seconds:
            growth = self._timed_seconds / max(seconds, self._timed_seconds / _MOST_GROWTH)
            passes *= math.ceil(growth)
            seconds = self._label(test, effort, passes).cpu_seconds - start_up
        return seconds / (passes * len(test))

    def _label(self, records: Sequence[Record], effort: str, passes: int = 1) -> Finished:
        path = write_lines(self._folder / "to-label.jsonl", map(without_labels, records))
        one_pass = path.read_bytes()
        with path.open("ab") as file:
            file.writelines([one_pass] * (passes - 1))
        return self._subtone("label", path, "--kind", "text", effort=effort)

    def _subtone(self, *arguments: object, effort: str | None = None) -> Finished:
        variables = {"SUBTONE_HOME": str(self._folder / _HOME)}
        if effort:
            variables["SUBTONE_EFFORT"] = effort
        command = [sys.executable, "-m", "subtone_workers", *arguments, "--task", _TASK]
        return run_measured(command, self._folder, variables)


def _results_in(output: Path) -> list[Record]:
    with output.open("rb") as lines:
        return [json.loads(line)["labels"][_TASK] for line in lines]


def _refusals(off_topic: Sequence[Record], others: Sequence[Record]) -> Refusals:
    return Refusals(
        at_common_threshold=refused_at_common_threshold(_highest_scores(off_topic), _highest_scores(others)),
        off_topic=_share_abstained(off_topic),
        others=_share_abstained(others),
    )


def _share_abstained(results: Sequence[Record]) -> float:
    return mean(bool(result.get("abstained")) for result in results)


def _highest_scores(results: Sequence[Record]) -> list[float]:
    """A text that got no scores is refused at any threshold."""
    highest = []
    for result in results:
        scores = result.get("scores") or {}
        highest.append(max(scores.values(), default=-math.inf))
    return highest
