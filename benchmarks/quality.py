"""Prints the results tables of docs/models.md: every method on every task."""

import argparse
import dataclasses
import json
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.special import softmax
from sklearn.metrics import f1_score

from benchmarks.peer_models import run_fasttext, train_fasttext, write_examples
from subtone_schemas.events import Event
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset
from subtone_training.data.sources import read_examples, read_with_fields, sample
from subtone_training.evaluation.metrics import Floats, measure
from subtone_training.evaluation.served import examples_for, score_model, served_scores
from subtone_training.papers.baselines import BASELINES
from subtone_training.recipes.workbench import Workbench
from subtone_training.release.pipeline import Training
from subtone_training.release.starters import public_dataset, public_events, starter_settings
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.runtime.models.folders import STARTERS, read_bundle

Options = dict[str, Any]
_FIRST_PAPER = [{"recipe": name} for name in ("logistic", "svm", "bayes", "forest", "tree")]
_QUESTIONS = ["questions_unlabelled_yahoo", "questions_unlabelled_reddit"]
_SMALL_LSTM = {"recipe": "paper-lstm", "width": 100, "embedding_size": 100, "epochs": 4}
_METHODS: dict[str, list[Options]] = {
    "intent": [
        *_FIRST_PAPER,
        {"recipe": "harper", "fields": ["title"]},
        {"recipe": "paper-lstm"},
        {"recipe": "paper-lstm", "embeddings": "skip-gram", "fields": ["title"], "cutoff": 30},
        {"recipe": "paper-lstm", "embeddings": "skip-gram"},
        {"recipe": "paper-lstm", "embeddings": "skip-gram", "fields": ["title", "body", "best_answer"]},
        {"recipe": "paper-lstm", "embeddings": "skip-gram", "bidirectional": True, "cutoff": 64},
    ],
    "subjectivity": [*_FIRST_PAPER, {"recipe": "harper"}, {"recipe": "paper-lstm"}],
    "hyperpartisan": [
        *({"recipe": name} for name in BASELINES if name.startswith("semeval")),
        {"recipe": "ulmfit"},
        {"recipe": "teacher"},
    ],
    "perspective": [*_FIRST_PAPER, _SMALL_LSTM, _SMALL_LSTM | {"embeddings": "skip-gram"}],
}
_MASTHEADS = (
    "The Jerusalem Post",
    "Ynet",
    "Haaretz",
    "Times of Israel",
    "Al Jazeera",
    "Palestine Chronicle",
    "Al-Quds",
)


def _row(name: str, figures: Mapping[str, float]) -> None:
    interval = f"{figures['auc_low']:.3f} to {figures['auc_high']:.3f}"
    print(
        f"| {name} | {figures['auc']:.3f} | {interval} | {figures['accuracy']:.3f} | {figures['macro_f1']:.3f} |",
        flush=True,
    )


def _measure(data: Dataset, scores: Floats) -> dict[str, float]:
    return measure(data, scores, np.ones(len(data), bool))


def _fasttext_scores(python: str, taught: Dataset, scored: Dataset) -> Floats:
    with tempfile.TemporaryDirectory() as name:
        model = train_fasttext(python, taught, Path(name))
        rows = json.loads(run_fasttext(python, "predict", model, write_examples(Path(name, "scored.jsonl"), scored)))
    return np.array([[row.get(label, 0) for label in scored.labels] for row in rows])


def _pool(folder: Path, task: str) -> list[Event]:
    if task == "hyperpartisan":
        return sample(public_events(folder, ["news_2017"], "article"), 2500)
    return list(public_events(folder, _QUESTIONS, "question")) if task == "intent" else []


def compare_methods(folder: Path, python: str, task: str) -> None:
    """Score on the starter model's own folds; `perspective` is scored on the international gold articles."""
    starter = ClassifierRunner(read_bundle(STARTERS / task))
    data, bench = public_dataset(folder, task), Workbench(starter_settings(task), _pool(folder, task))
    folds = Training(task, data, bench).folds
    print(f"\n| {task} | AUC | 95% interval | Accuracy | Macro-F1 |\n" + "|---" * 5 + "|")
    if task == "perspective":
        gold = examples_for(
            starter.manifest, read_examples([folder / "perspective_gold.jsonl.gz"], Settings().kind("article"), {})[0]
        )
        _row("Starter model", score_model(starter, gold))
        _row("fastText", _measure(gold, _fasttext_scores(python, data, gold)))
    else:
        _row("Starter model", starter.manifest.scores)
        scores = np.concatenate([_fasttext_scores(python, data.without(rows), data.take(rows)) for rows in folds])
        _row("fastText", _measure(data.take(np.concatenate(folds)), scores))
    for options in ({"recipe": "linear"}, *_METHODS[task]):
        started, settings = time.monotonic(), TaskSettings(**bench.settings.model_dump() | options)
        training = Training(task, data, dataclasses.replace(bench, settings=settings))
        training.folds = folds
        if task == "perspective":
            figures = _measure(gold, softmax(training.scorer(settings.recipe)(gold.events), axis=1))
        else:
            figures = training.evaluate(settings.recipe)
        _row(
            f"`{' '.join(f'{name}={value}' for name, value in options.items())}` ({time.monotonic() - started:.0f} s)",
            figures,
        )


def _with_masthead(events: Sequence[Event], name: str) -> Iterator[list[Event]]:
    yield [replace(event, title=f"{event.title or ''} - {name}") for event in events]
    yield [replace(event, body=f"By {name} staff\n{event.body}") for event in events]
    yield [replace(event, body=f"{event.body}\nCopyright {name}. All rights reserved.") for event in events]


def check_perspective(folder: Path) -> None:
    model = ClassifierRunner(read_bundle(STARTERS / "perspective"))
    international = read_with_fields(
        [folder / "perspective_international.jsonl.gz"], Settings().kind("article"), ["on_topic"]
    )
    on_topic = [event for event, fields in international if fields["on_topic"]]
    news = public_events(folder, ["news_2018"], "article")
    unrelated = [
        each for each in news if not any(word in f"{each.title} {each.body}" for word in ("Israel", "Palestin", "Gaza"))
    ]
    for name, events in (("on-topic international", on_topic), ("unrelated 2018", unrelated)):
        share = np.mean([labels["perspective"].abstained == "off_topic" for labels in score([model], events)])
        print(f"off_topic on {len(events):,} {name} articles: {share:.1%}")

    def israeli(events: Sequence[Event]) -> Floats:
        return served_scores(model, Dataset(events, np.zeros(len(events), np.intp), model.manifest.labels))[0][:, 0]

    plain = israeli(on_topic)
    moved = np.array([[israeli(events) for events in _with_masthead(on_topic, name)] for name in _MASTHEADS])
    print(f"Adding a masthead moves the score by {np.abs(moved - plain).mean():.4f} on average")
    print(f"The worst name and place: {np.abs(moved - plain).mean(axis=2).max():.4f}")
    print(f"The worst swap of two names: {np.abs(moved[:, None] - moved[None]).mean(axis=3).max():.4f}")


def compare_cotraining(folder: Path, feature_sets: Sequence[str]) -> None:
    data = public_dataset(folder, "intent")
    print("\n| Features | Labels kept | Macro-F1, supervised | Macro-F1, CoCQA |\n" + "|---" * 4 + "|")
    for features, kept in ((features, kept) for features in feature_sets for kept in (200, 1000)):
        results = []
        for seed, rows in enumerate(data.folds(0)):
            rest, scored = data.without(rows), data.take(rows)
            shown = np.random.default_rng(seed).permutation(len(rest))[:kept]
            bench = Workbench(TaskSettings(features=features, teacher="none"), rest.without(shown).events)  # type: ignore[arg-type]
            training = Training("intent", rest.take(shown), bench)
            chosen = (training.scorer(name)(scored.events).argmax(axis=1) for name in ("two-views", "cocqa"))
            results.append([f1_score(scored.targets, each, average="macro") for each in chosen])
        print(
            f"| `{features}` | {kept:,} | " + " | ".join(f"{each:.3f}" for each in np.mean(results, axis=0)) + " |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--only", nargs="+", choices=[*_METHODS, "gate", "cocqa"], default=[*_METHODS, "gate", "cocqa"])
    parser.add_argument("--features", nargs="+", default=["char", "word", "word+char", "word-ngram"])
    options = parser.parse_args()
    for part in options.only:
        if part == "gate":
            check_perspective(options.data)
        elif part == "cocqa":
            compare_cotraining(options.data, options.features)
        else:
            compare_methods(options.data, options.peer_python, part)


if __name__ == "__main__":
    main()
