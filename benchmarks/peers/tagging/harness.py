"""Reads a job, has a peer learn it, and reports its predictions and its cost."""

import json
import random
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

SEED = 0
_VALIDATION_SHARE = 0.1
_THRESHOLDS_TRIED = 200
_MOST_LABELS_PER_TEXT = 4
_MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10

Scores = NDArray[np.floating[Any]]
"""A row for each text, and a column for each label."""


class Example(NamedTuple):
    text: str
    labels: list[str]


@dataclass(frozen=True)
class Job:
    examples: list[Example]
    test_texts: list[str]
    off_topic_texts: list[str]
    is_multi_label: bool
    is_english: bool
    timed_seconds: float
    autotune_seconds: int
    setfit_model: str
    setfit_steps: int
    models_folder: str


class Model(NamedTuple):
    labels: Sequence[str]
    scores: Callable[[list[str]], Scores]
    predict: Callable[[list[str]], object]
    """The library's usual way to label texts, which is what is timed."""
    note: str


class Split(NamedTuple):
    training: list[Example]
    validation: list[Example]


class Rule(NamedTuple):
    """Which scores make a label."""

    threshold: float
    always_gives_best: bool

    def choose(self, scores: Scores) -> NDArray[np.bool_]:
        chosen = scores >= self.threshold
        if self.always_gives_best:
            chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
        return chosen


def read_job() -> Job:
    fields = json.loads(Path(sys.argv[1]).read_text())
    examples = [Example(*example) for example in fields.pop("examples")]
    return Job(examples, **fields)


def measure(job: Job, fit: Callable[[list[Example]], Model]) -> None:
    """Where a text may have several labels, a part of the examples chooses the threshold, as it does in Subtone."""
    started = time.monotonic()
    cpu_at_start = time.process_time()
    if job.is_multi_label:
        split = split_off_validation(job.examples)
        model = fit(split.training)
        rule = _best_rule(model, split.validation)
    else:
        model = fit(job.examples)
        rule = Rule(threshold=np.inf, always_gives_best=True)
    training = {
        "seconds": time.monotonic() - started,
        "cpu_seconds": time.process_time() - cpu_at_start,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MAXRSS_PER_MEGABYTE,
    }

    scores = model.scores(job.test_texts + job.off_topic_texts)
    test_scores, off_topic_scores = np.split(scores, [len(job.test_texts)])
    labels = np.array(model.labels)
    report = {
        "training": training,
        "predictions": [labels[chosen].tolist() for chosen in rule.choose(test_scores)],
        "test_scores": test_scores.max(axis=1).tolist(),
        "off_topic_scores": off_topic_scores.max(axis=1).tolist(),
        "cpu_seconds_per_text": _cpu_seconds_per_text(model, job),
        "note": model.note,
    }
    Path(sys.argv[2]).write_text(json.dumps(report))


def split_off_validation(examples: Sequence[Example]) -> Split:
    """Take a share of the examples of each label, or of each set of labels."""
    groups = defaultdict(list)
    for example in examples:
        groups[frozenset(example.labels)].append(example)
    generator = random.Random(SEED)
    split = Split([], [])
    for group in groups.values():
        generator.shuffle(group)
        # Rounded at random, so that small groups give their share too.
        count = int(_VALIDATION_SHARE * len(group) + generator.random())
        split.validation.extend(group[:count])
        split.training.extend(group[count:])
    generator.shuffle(split.training)
    return split


def _best_rule(model: Model, validation: Sequence[Example]) -> Rule:
    scores = model.scores([example.text for example in validation])
    truth = np.array([np.isin(model.labels, example.labels) for example in validation])

    def micro_f1(rule: Rule) -> float:
        chosen = rule.choose(scores)
        return float(2 * (chosen & truth).sum() / (chosen.sum() + truth.sum()))

    # Taken from the scores themselves, since an SVM's are no probabilities.
    highest = np.sort(scores, axis=None)[-_MOST_LABELS_PER_TEXT * len(validation) :]
    thresholds = np.quantile(highest, np.linspace(0, 1, _THRESHOLDS_TRIED)).tolist()
    return max((Rule(*choice) for choice in product(thresholds, (False, True))), key=micro_f1)


def _cpu_seconds_per_text(model: Model, job: Job) -> float:
    passes = 0
    # Threads that wait for each other would add to the CPU time.
    with threadpool_limits(1):
        started = time.process_time()
        while time.process_time() - started < job.timed_seconds:
            model.predict(job.test_texts)
            passes += 1
        return (time.process_time() - started) / (passes * len(job.test_texts))
