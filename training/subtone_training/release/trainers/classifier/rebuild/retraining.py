"""Trains a rebuild's candidate from the start, and has it judged on labeled texts that no contender learned from."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from subtone_schemas.manifest import Reading
from subtone_training.data.dataset import MIN_EXAMPLES_PER_LABEL, Dataset, Example, TooFewLabelsError, text_key
from subtone_training.data.terms import term_matrix
from subtone_training.evaluation.metrics import Floats
from subtone_training.evaluation.seen_texts import are_among, seen_keys
from subtone_training.evaluation.served import predict
from subtone_training.recipes.linear import fit_linear
from subtone_training.recipes.mastheads import anonymize
from subtone_training.release.corrections.evidence import believable_error_rate
from subtone_training.release.gate.on_rebuild import gain_on_stream, judge
from subtone_training.release.gate.on_train import objections_to
from subtone_training.release.gate.speed import relative_cost
from subtone_training.release.gate.verdict import Candidate, Verdict
from subtone_training.release.task import Task
from subtone_training.release.trainers.classifier.rebuild.examples import CollectedExamples
from subtone_training.release.trainers.classifier.training import train_classifier
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.runtime.models.serving import ModelLoader

_HELD_OUT_ONE_IN = 4


class _Split(NamedTuple):
    training: Dataset
    held_out: Dataset


def retrain(task: Task, live: Bundle | None, examples: list[Example], collected: CollectedExamples) -> Candidate:
    """`live` is the model to compare with, if there is one with these labels."""
    data = _dataset_with_every_label(task, collected.labels, examples)
    training, held_out = _split(data, live)
    held_out_keys = set(held_out.keys)
    unlabeled = (event for event in collected.unlabeled if text_key(event) not in held_out_keys)
    validator = task.cross_validator(training, unlabeled)
    bundle = train_classifier(validator).bundle

    split = _Split(validator.training_data, held_out)
    verdict = _judge(task, ClassifierRunner(bundle), live, split, set(collected.feedback))
    return Candidate(bundle, verdict, f"AUC {verdict.figures['auc']:.3f} on {len(held_out):,} held-out texts")


def retrain_for_new_settings(
    task: Task, live: Bundle, examples: list[Example], collected: CollectedExamples
) -> Candidate:
    """Train and judge as `train` does. On examples that the live model learned from, only that is fair to both."""
    data = _dataset_with_every_label(task, collected.labels, examples)
    bundle, held_out = train_classifier(task.cross_validator(data, collected.unlabeled))
    figures = bundle.manifest.scores
    verdict = Verdict(objections_to(bundle, held_out, live, task.live_examples()), figures)
    return Candidate(bundle, verdict, f"new settings, and a cross-validated AUC of {figures['auc']:.3f}")


def _dataset_with_every_label(task: Task, labels: tuple[str, ...], examples: list[Example]) -> Dataset:
    data = Dataset.of(examples, balanced=task.options.balanced)
    missing = sorted(set(labels) - set(data.labels))
    if missing:
        raise TooFewLabelsError(f"too few labels: there is no example of {', '.join(missing)}")
    return data


def _split(data: Dataset, live: Bundle | None) -> _Split:
    """Hold out some of the texts that are new to the live model.

    The least hash among a text's near-copies decides, so that rebuilds hold out the same texts.
    """
    keys = np.array(data.keys, np.uint64)
    groups = data.copy_groups
    least_key_of_group = np.full(groups.max() + 1, keys.max())
    np.minimum.at(least_key_of_group, groups, keys)
    is_drawn = least_key_of_group[groups] % _HELD_OUT_ONE_IN == 0

    is_new = np.ones(len(data), bool)
    if live:
        seen_groups = groups[are_among(data.keys, seen_keys(live))]
        is_new = ~np.isin(groups, seen_groups)

    held_out_rows = np.flatnonzero(is_new & is_drawn)
    split = _Split(data.without(held_out_rows), data.take(held_out_rows))
    for part in split:
        label_counts = np.bincount(part.targets, minlength=len(data.labels))
        if label_counts.min() < MIN_EXAMPLES_PER_LABEL:
            raise TooFewLabelsError(
                f"too few labels: the gate needs about {_HELD_OUT_ONE_IN * MIN_EXAMPLES_PER_LABEL} texts of each "
                f"label that the live model did not learn from, and {is_new.sum():,} are new in all"
            )
    return split


def _judge(
    task: Task, candidate: ClassifierRunner, live: Bundle | None, split: _Split, feedback_keys: set[int]
) -> Verdict:
    held_out = split.held_out
    is_feedback = are_among(held_out.keys, feedback_keys)
    if split.training.follows_outlets:
        # These outlets also taught the candidate, so their mastheads would give the answer away.
        events = anonymize(held_out.events, held_out.outlets, task.options.mastheads)
        held_out = dataclasses.replace(held_out, events=events)
    baseline_scores = _baseline_scores(split.training, held_out, candidate.manifest.reading)
    candidate_scores = predict(candidate, held_out).scores
    cost = relative_cost(candidate, held_out.events, ModelLoader(task.settings))
    if live is None:
        return judge(held_out, candidate_scores, baseline_scores, None, cost)

    live_scores = predict(ClassifierRunner(live), held_out).scores
    verdict = judge(held_out, candidate_scores, baseline_scores, live_scores, cost)
    # The live model's doubt on selected texts says nothing of the stream, so only its recorded accuracy counts.
    error_rate = believable_error_rate(live.manifest.scores.get("accuracy", 1))
    gain = gain_on_stream(
        held_out.targets[is_feedback], candidate_scores[is_feedback], live_scores[is_feedback], error_rate
    )
    if gain is not None and gain < 0:
        objection = f"feedback favors the live model's errors, and on the stream it may lose {-gain:.3f}"
        return verdict.with_objection(objection)
    return verdict


def _baseline_scores(training: Dataset, held_out: Dataset, reading: Reading) -> Floats:
    logits = fit_linear(training, reading).logits(term_matrix(held_out.events, reading))
    return np.asarray(softmax(logits, axis=1))
