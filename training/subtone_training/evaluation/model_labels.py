"""Brings examples into line with the labels that a model already has."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import Manifest
from subtone_training.data.dataset import Dataset, Example, by_majority
from subtone_training.data.spellings import Spellings

log = logging.getLogger(__name__)


def with_labels(labels: Sequence[str], examples: Iterable[Example]) -> list[Example]:
    """Keep the examples that have one of these labels, and spell it as given."""
    spellings = Spellings(labels)
    kept = []
    left_out = 0
    for event, written_label in examples:
        label = spellings.find(written_label)
        if label:
            kept.append((event, label))
        else:
            left_out += 1
    if left_out:
        log.warning("%d records have labels that the task lacks, and are left out", left_out)
    return kept


def dataset_with(labels: tuple[str, ...], examples: Sequence[Example]) -> Dataset:
    """Return a dataset of examples that are spelled as `labels` are, however few they are."""
    events = [event for event, _ in examples]
    targets = np.array([labels.index(label) for _, label in examples], np.intp)
    return Dataset(events, targets, labels)


def examples_for(manifest: Manifest, examples: Sequence[Example]) -> Dataset:
    """Keep one example of each text whose label the model has."""
    known = with_labels(manifest.labels, examples)
    distinct = list(by_majority(known).values())
    if len({label for _, label in distinct}) < 2:
        raise SubtoneError(f"scoring needs a `label` column with two or more of: {', '.join(manifest.labels)}")
    return dataset_with(manifest.labels, distinct)
