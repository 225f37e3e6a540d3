"""Has a cascade's teacher score each collected text."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.tasks import TaskSettings
from subtone_training.data.tagged_dataset import TaggedDataset, held_out_folds, word_matrix
from subtone_training.evaluation.seen_texts import are_among, seen_keys
from subtone_training.recipes.cascade.linear import linear_logits
from subtone_training.recipes.cascade.teacher import TeacherParts
from subtone_training.recipes.cascade.teacher_search import train_teacher
from subtone_training.release.corrections.observations import Observations, TextSource
from subtone_training.release.trainers.cascade.rebuild.collected import Collected, without
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.decisions import thresholds_of

_MOST_SCORES = 5_000_000
"""Texts times labels, from each source. It bounds the memory."""
_MOST_EXAMPLES = 5000


class ObservedTexts(NamedTuple):
    """The feedback, the uncorrected texts and the examples, in that order."""

    texts: list[str]
    features: NDArray[np.float32]
    """The transformer's. They have no columns if there is none."""
    observations: Observations
    feedback: TaggedDataset


def observe(
    bundle: Bundle, teacher: TeacherParts, feedback: TaggedDataset, collected: Collected, options: TaskSettings
) -> ObservedTexts:
    label_count = len(bundle.manifest.labels)
    most_texts = _MOST_SCORES // label_count
    seen = seen_keys(bundle)
    examples = without(collected.examples, feedback.keys)
    excluded = seen | set(feedback.keys) | set(examples.keys)
    text_by_key = {text.key: text.text for text in collected.archived if not text.has_feedback}
    uncorrected = [text for key, text in text_by_key.items() if key not in excluded][:most_texts]
    feedback = _unseen_first(feedback, seen, most_texts)
    examples = _unseen_first(examples, seen, min(most_texts, _MOST_EXAMPLES))

    texts = [*feedback.data.texts, *uncorrected, *examples.data.texts]
    features = np.zeros((len(texts), 0), np.float32)
    logits = np.zeros((len(texts), label_count))
    if teacher.encoder and teacher.head:
        features = teacher.encoder.features(texts)
        logits += teacher.head.logits(features)
    if teacher.linear:
        logits += linear_logits(teacher.linear, texts)

    is_seen = np.concatenate([are_among(feedback.keys, seen), np.zeros(len(uncorrected), bool)])
    is_seen = np.concatenate([is_seen, are_among(examples.keys, seen)])
    first_example = len(texts) - len(examples)
    new_feedback_count = np.count_nonzero(~is_seen[: len(feedback)])
    if np.count_nonzero(~is_seen[len(feedback) :]) < new_feedback_count:
        _stand_in(examples, logits[first_example:], is_seen[first_example:], options)

    no_labels = np.zeros((len(uncorrected), label_count), bool)
    observations = Observations(
        terms=word_matrix(texts),
        logits=logits,
        given=np.vstack([feedback.data.truth(), no_labels, examples.data.truth()]),
        sources=np.repeat(list(TextSource), [len(feedback), len(uncorrected), len(examples)]),
        is_seen=is_seen,
        thresholds=thresholds_of(bundle.manifest, TaskSettings()),
    )
    return ObservedTexts(texts, features, observations, feedback)


def _unseen_first(dataset: TaggedDataset, seen: set[int], limit: int) -> TaggedDataset:
    """Order by key within each part, so that a file which is sorted by label loses no label."""
    order = np.lexsort([np.array(dataset.keys, np.uint64), are_among(dataset.keys, seen)])
    return dataset.take(order[:limit])


def _stand_in(
    examples: TaggedDataset, logits: NDArray[np.float64], is_seen: NDArray[np.bool_], options: TaskSettings
) -> None:
    """A teacher is too sure of its own examples to show what a change breaks, so a cross-validated model stands in."""
    if not is_seen.any():
        return
    folds = held_out_folds(examples.data, options.seed)
    if not folds:
        return
    rows = np.concatenate(folds)
    held_out_logits = train_teacher(examples.data, folds, None, options).held_out_logits
    is_replaced = is_seen[rows]
    logits[rows[is_replaced]] = held_out_logits[is_replaced]
    is_seen[rows] = False
