"""Scores a finished model as its users meet it: through the serving code, abstentions and all."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import Manifest
from subtone_training.dataset import Dataset
from subtone_training.scoring import Floats, measure
from subtone_training.sources import Example
from subtone_workers.labeling.labeler import score
from subtone_workers.labeling.model import Model
from subtone_workers.models.bundle import SEEN, Bundle
from subtone_workers.text.names import fold_name


def seen_file(keys: Sequence[int]) -> bytes:
    return np.sort(np.array(keys, "<u8")).tobytes()


def seen_keys(bundle: Bundle) -> set[int]:
    return set(np.frombuffer(bundle.files.get(SEEN, b""), "<u8").tolist())


def examples_for(manifest: Manifest, examples: Sequence[Example]) -> Dataset:
    """Keep the examples whose labels the model has."""
    positions = {fold_name(label): position for position, label in enumerate(manifest.labels)}
    known = [(event, positions[fold_name(label)]) for event, label in examples if fold_name(label) in positions]
    if len({target for _, target in known}) < 2:
        raise SubtoneError(f"scoring needs a `label` column with two or more of: {', '.join(manifest.labels)}")
    return Dataset([event for event, _ in known], np.array([target for _, target in known]), manifest.labels)


def served_scores(model: Model, data: Dataset) -> tuple[Floats, NDArray[np.bool_]]:
    """Return scores in the order of the data's labels, and where there is a label. No score counts as an even one."""
    results = [labels[model.manifest.task] for labels in score([model], data.events)]
    even = 1 / len(data.labels)
    scores = [[result.scores.get(label, 0.0) if result.scores else even for label in data.labels] for result in results]
    return np.array(scores), np.array([result.label is not None for result in results])


def score_model(model: Model, data: Dataset) -> dict[str, float]:
    return measure(data, *served_scores(model, data))
