"""Has a classifier score each collected text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.dataset import MIN_EXAMPLES_PER_LABEL, Dataset, text_key
from subtone_training.data.terms import term_matrix
from subtone_training.evaluation.calibration import fit_calibration
from subtone_training.evaluation.metrics import Floats
from subtone_training.evaluation.model_labels import dataset_with, with_labels
from subtone_training.evaluation.seen_texts import are_among, seen_keys
from subtone_training.evaluation.served import calibrated_logits
from subtone_training.recipes.linear import fit_linear
from subtone_training.release.corrections.observations import Observations, TextSource
from subtone_training.release.trainers.classifier.rebuild.examples import CollectedExamples
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.decisions import Thresholds
from subtone_workers.core.runners.classifier import ClassifierRunner


class ObservedEvents(NamedTuple):
    events: list[Event]
    observations: Observations


def observe(bundle: Bundle, feedback: Dataset, collected: CollectedExamples, seed: int) -> ObservedEvents:
    """Score the feedback, the uncorrected texts and the examples, in that order."""
    model = ClassifierRunner(bundle)
    labels = bundle.manifest.labels
    seen = seen_keys(bundle)
    uncorrected = _distinct_texts(collected.unlabeled, seen | collected.feedback.keys() | collected.examples.keys())
    examples = dataset_with(labels, with_labels(labels, collected.examples_without_feedback))
    example_logits = _held_out_logits(model, examples, seen, seed)
    if example_logits is None:
        examples = dataset_with(labels, [])
        example_logits = np.zeros((0, len(labels)))

    archived = [*feedback.events, *uncorrected]
    events = [*archived, *examples.events]
    is_seen = np.zeros(len(events), bool)
    is_seen[: len(feedback)] = are_among(feedback.keys, seen)
    targets = np.concatenate([feedback.targets, np.zeros(len(uncorrected), np.intp), examples.targets])
    observations = Observations(
        terms=term_matrix(events, bundle.manifest.reading),
        logits=np.vstack([calibrated_logits(model, archived), example_logits]),
        given=np.eye(len(labels), dtype=bool)[targets],
        sources=np.repeat(list(TextSource), [len(feedback), len(uncorrected), len(examples)]),
        is_seen=is_seen,
        thresholds=Thresholds(labels, best_label=0),
    )
    return ObservedEvents(events, observations)


def _distinct_texts(events: Sequence[Event], excluded_keys: set[int]) -> list[Event]:
    event_by_key = {text_key(event): event for event in events}
    return [event for key, event in event_by_key.items() if key not in excluded_keys]


def _held_out_logits(model: ClassifierRunner, examples: Dataset, seen: set[int], seed: int) -> Floats | None:
    """Return the examples' logits, or None if they are too few to have fair ones.

    A model is too sure of its own examples to show what a change breaks, so a cross-validated one stands in.
    """
    if not len(examples):
        return None
    logits = calibrated_logits(model, examples.events)
    is_seen = are_among(examples.keys, seen)
    if not is_seen.any():
        return logits
    label_counts = np.bincount(examples.targets, minlength=len(examples.labels))
    if label_counts.min() < MIN_EXAMPLES_PER_LABEL // 2:
        return None
    logits[is_seen] = _cross_validated_logits(examples, model.manifest.reading, seed)[is_seen]
    return logits


def _cross_validated_logits(examples: Dataset, reading: Reading, seed: int) -> Floats:
    logits = np.zeros((len(examples), len(examples.labels)))
    for rows in examples.folds(seed):
        linear = fit_linear(examples.without(rows), reading)
        logits[rows] = linear.logits(term_matrix(examples.take(rows).events, reading))
    calibration = fit_calibration(examples, logits)
    return np.asarray(logits * calibration.scale + calibration.bias)
