"""Scores a finished model as its users meet it: through the serving code, abstentions and all."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.manifest import Manifest
from subtone_training.data.dataset import Dataset, Example, by_majority
from subtone_training.data.spellings import Spellings
from subtone_training.evaluation.metrics import Floats, measure
from subtone_workers.core.bundle import SEEN, Bundle
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.classifier import ClassifierRunner

log = logging.getLogger(__name__)


def seen_file(keys: Sequence[int]) -> bytes:
    return np.sort(np.array(keys, "<u8")).tobytes()


def seen_keys(bundle: Bundle) -> set[int]:
    return set(np.frombuffer(bundle.files.get(SEEN, b""), "<u8").tolist())


def with_labels(labels: Sequence[str], examples: Iterable[Example]) -> list[Example]:
    """Keep the examples that have one of these labels, and spell it as given."""
    spellings = Spellings(labels)
    known = []
    lacking = 0
    for event, label in examples:
        if found := spellings.find(label):
            known.append((event, found))
        else:
            lacking += 1
    if lacking:
        log.warning("%d records have labels that the task lacks, and are left out", lacking)
    return known


def dataset_with(labels: tuple[str, ...], examples: Sequence[Example]) -> Dataset:
    """Return examples that are spelled as `labels` are, however few they are."""
    targets = np.array([labels.index(label) for _, label in examples], np.intp)
    return Dataset([event for event, _ in examples], targets, labels)


def examples_for(manifest: Manifest, examples: Sequence[Example]) -> Dataset:
    """Keep one example of each text whose label the model has."""
    known = list(by_majority(with_labels(manifest.labels, examples)).values())
    if len({label for _, label in known}) < 2:
        raise SubtoneError(f"scoring needs a `label` column with two or more of: {', '.join(manifest.labels)}")
    return dataset_with(manifest.labels, known)


def calibrated_logits(model: ClassifierRunner, events: Sequence[Event]) -> Floats:
    calibration = model.manifest.calibration
    return np.asarray(model.logits(events) * calibration.scale + calibration.bias)


def served_scores(model: ClassifierRunner, data: Dataset) -> tuple[Floats, NDArray[np.bool_]]:
    """Return scores in the order of the data's labels, and where there is a label. No score counts as an even one."""
    results = [labels[model.manifest.task] for labels in score([model], data.events)]
    even = 1 / len(data.labels)
    spellings = Spellings(model.manifest.labels)
    labels = [spellings.find(label) or label for label in data.labels]
    scores = [[result.scores.get(label, 0.0) if result.scores else even for label in labels] for result in results]
    return np.array(scores), np.array([result.label is not None for result in results])


def score_model(model: ClassifierRunner, data: Dataset) -> dict[str, float]:
    return measure(data, *served_scores(model, data))
