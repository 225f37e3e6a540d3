"""Prints the results tables of docs/models.md: every method on every task."""

import argparse
import dataclasses
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.special import softmax
from sklearn.metrics import f1_score

from benchmarks.peer_models import run_fasttext, train_fasttext, write_examples
from subtone_schemas.events import Event
from subtone_schemas.loading import load_settings
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.data.sampling import sample
from subtone_training.data.sources import read_examples, read_with_fields
from subtone_training.evaluation.cross_validation import CrossValidator
from subtone_training.evaluation.metrics import Figures, Floats, measure
from subtone_training.evaluation.model_labels import examples_for
from subtone_training.evaluation.served import predict, score_model
from subtone_training.papers.baselines import BASELINES
from subtone_training.recipes.workbench import Workbench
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
_CONFLICT_WORDS = ("Israel", "Palestin", "Gaza")
_COTRAINING_LABEL_COUNTS = (200, 1000)


def _print_header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |")
    print("|---" * len(columns) + "|")


def _print_row(name: str, figures: Figures) -> None:
    interval = f"{figures['auc_low']:.3f} to {figures['auc_high']:.3f}"
    cells = f"{figures['auc']:.3f} | {interval} | {figures['accuracy']:.3f} | {figures['macro_f1']:.3f}"
    print(f"| {name} | {cells} |", flush=True)


def _measure_without_abstaining(data: Dataset, scores: Floats) -> Figures:
    return measure(data, scores, np.ones(len(data), bool))


def _fasttext_scores(python: str, training: Dataset, scored: Dataset) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        model = train_fasttext(python, training, Path(folder))
        scored_file = write_examples(Path(folder, "scored.jsonl"), scored)
        predictions = json.loads(run_fasttext(python, "predict", model, scored_file))
    scores = []
    for prediction in predictions:
        scores.append([prediction.get(label, 0) for label in scored.labels])
    return np.array(scores)


def _cross_validate_fasttext(python: str, data: Dataset, folds: list[Rows]) -> Figures:
    scores = [_fasttext_scores(python, data.without(rows), data.take(rows)) for rows in folds]
    return _measure_without_abstaining(data.take(np.concatenate(folds)), np.concatenate(scores))


def _unlabeled_events(folder: Path, task: str) -> list[Event]:
    if task == "hyperpartisan":
        return sample(public_events(folder, ["news_2017"], "article"), 2500)
    if task == "intent":
        return list(public_events(folder, _QUESTIONS, "question"))
    return []


def _gold_articles(folder: Path, starter: ClassifierRunner) -> Dataset:
    examples, _ = read_examples([folder / "perspective_gold.jsonl.gz"], Settings().kind("article"), {})
    return examples_for(starter.manifest, examples)


def _score_method(validator: CrossValidator, gold: Dataset | None) -> Figures:
    recipe = validator.bench.settings.recipe
    if gold is None:
        return validator.evaluate(recipe)
    logits = validator.fit_on_all(recipe, distill_methods=False).scorer(gold.events)
    return _measure_without_abstaining(gold, softmax(logits, axis=1))


def compare_methods(folder: Path, python: str, task: str) -> None:
    """Score on the starter model's own folds; `perspective` is scored on the international gold articles."""
    starter = ClassifierRunner(read_bundle(STARTERS / task))
    data = public_dataset(folder, task)
    bench = Workbench(starter_settings(task), _unlabeled_events(folder, task))
    folds = CrossValidator(task, data, bench).folds
    _print_header(task, "AUC", "95% interval", "Accuracy", "Macro-F1")
    gold = None
    if task == "perspective":
        gold = _gold_articles(folder, starter)
        _print_row("Starter model", score_model(starter, gold))
        _print_row("fastText", _measure_without_abstaining(gold, _fasttext_scores(python, data, gold)))
    else:
        _print_row("Starter model", starter.manifest.scores)
        _print_row("fastText", _cross_validate_fasttext(python, data, folds))

    for options in ({"recipe": "linear"}, *_METHODS[task]):
        started = time.monotonic()
        settings = TaskSettings(**bench.settings.model_dump() | options)
        validator = CrossValidator(task, data, dataclasses.replace(bench, settings=settings))
        validator.folds = folds
        figures = _score_method(validator, gold)
        description = " ".join(f"{name}={value}" for name, value in options.items())
        _print_row(f"`{description}` ({time.monotonic() - started:.0f} s)", figures)


def check_perspective(folder: Path) -> None:
    """Measure the starter model's `off_topic` gate, and how far an outlet's name moves its score."""
    model = ClassifierRunner(read_bundle(STARTERS / "perspective"))
    international = read_with_fields(
        [folder / "perspective_international.jsonl.gz"], Settings().kind("article"), ["on_topic"]
    )
    on_topic = [event for event, fields in international if fields["on_topic"]]
    news = public_events(folder, ["news_2018"], "article")
    unrelated = [event for event in news if not _mentions_conflict(event)]
    _print_off_topic_share(model, on_topic, "on-topic international")
    _print_off_topic_share(model, unrelated, "unrelated 2018")
    _print_masthead_effect(model, on_topic)


def _mentions_conflict(event: Event) -> bool:
    text = f"{event.title} {event.body}"
    return any(word in text for word in _CONFLICT_WORDS)


def _print_off_topic_share(model: ClassifierRunner, events: Sequence[Event], description: str) -> None:
    share = np.mean([results[model.task].abstained == "off_topic" for results in score([model], events)])
    print(f"off_topic on {len(events):,} {description} articles: {share:.1%}")


def _print_masthead_effect(model: ClassifierRunner, events: Sequence[Event]) -> None:
    scores_by_masthead = []
    for masthead in _MASTHEADS:
        scores_by_masthead.append([_first_label_scores(model, placed) for placed in _with_masthead(events, masthead)])
    # The axes are the masthead, its place and the article.
    scores = np.array(scores_by_masthead)
    shifts = np.abs(scores - _first_label_scores(model, events))
    swaps = np.abs(scores[:, None] - scores[None])
    print(f"Adding a masthead moves the score by {shifts.mean():.4f} on average")
    print(f"The worst name and place: {shifts.mean(axis=2).max():.4f}")
    print(f"The worst swap of two names: {swaps.mean(axis=3).max():.4f}")


def _with_masthead(events: Sequence[Event], name: str) -> Iterator[list[Event]]:
    """Yield the articles with the name in the title, in a byline, and in a footer."""
    yield [replace(event, title=f"{event.title or ''} - {name}") for event in events]
    yield [replace(event, body=f"By {name} staff\n{event.body}") for event in events]
    yield [replace(event, body=f"{event.body}\nCopyright {name}. All rights reserved.") for event in events]


def _first_label_scores(model: ClassifierRunner, events: Sequence[Event]) -> Floats:
    data = Dataset(events, np.zeros(len(events), np.intp), model.manifest.labels)
    return predict(model, data).scores[:, 0]


def compare_cotraining(folder: Path, feature_sets: Sequence[str]) -> None:
    data = public_dataset(folder, "intent")
    _print_header("Features", "Labels kept", "Macro-F1, supervised", "Macro-F1, CoCQA")
    for features in feature_sets:
        settings = TaskSettings.model_validate({"features": features, "teacher": "none"})
        for label_count in _COTRAINING_LABEL_COUNTS:
            supervised = _macro_f1_with_few_labels("two-views", data, settings, label_count)
            cotrained = _macro_f1_with_few_labels("cocqa", data, settings, label_count)
            print(f"| `{features}` | {label_count:,} | {supervised:.3f} | {cotrained:.3f} |", flush=True)


def _macro_f1_with_few_labels(method: str, data: Dataset, settings: TaskSettings, label_count: int) -> float:
    """Cross-validate with only so many labels kept in each fold, and its other texts unlabeled."""
    fold_f1s = []
    for seed, rows in enumerate(data.folds(0)):
        training = data.without(rows)
        held_out = data.take(rows)
        labeled_rows = np.random.default_rng(seed).permutation(len(training))[:label_count]
        bench = Workbench(settings, training.without(labeled_rows).events, tagger=load_settings().tagger)
        validator = CrossValidator("intent", training.take(labeled_rows), bench)
        logits = validator.fit_on_all(method, distill_methods=False).scorer(held_out.events)
        fold_f1s.append(f1_score(held_out.targets, logits.argmax(axis=1), average="macro"))
    return float(np.mean(fold_f1s))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python")
    parts = [*_METHODS, "gate", "cocqa"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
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
