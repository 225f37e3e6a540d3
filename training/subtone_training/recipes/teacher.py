"""The default teacher: a pretrained transformer and a linear model, which err on different texts."""

from collections.abc import Sequence

import numpy as np

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.dataset import Dataset
from subtone_training.data.terms import term_matrix
from subtone_training.recipes.linear import fit_linear
from subtone_training.recipes.workbench import Scorer, Workbench
from subtone_workers.core.text.batch import texts_of
from subtone_workers.core.text.clean import clean

_LINEAR_SAY = 0.7
_LONG_TEXT_CHARACTERS = 600
_EXAMPLES_TO_TUNE_ON = 1000


def plain_texts(events: Sequence[Event], reading: Reading) -> list[str]:
    return [b"\n".join(map(clean, text)).decode().strip() for text in texts_of(events, reading)]


def has_long_texts(data: Dataset) -> bool:
    return bool(np.median([len(event.body or "") for event in data.events]) > _LONG_TEXT_CHARACTERS)


def tunes_teacher(data: Dataset, bench: Workbench) -> bool:
    """On few or long texts, a frozen encoder is as good, and every fold can share its work."""
    if bench.settings.tune_teacher is not None:
        return bench.settings.tune_teacher
    return len(data) >= _EXAMPLES_TO_TUNE_ON and not has_long_texts(data)


def fit_teacher(data: Dataset, bench: Workbench) -> Scorer:
    reading, encoder = bench.reading, bench.encoder
    linear = fit_linear(data, reading, contrast=data.follows_outlets)
    if encoder is None:
        return lambda events: linear.logits(term_matrix(events, reading))
    texts, max_tokens = plain_texts(data.events, reading), 256 if has_long_texts(data) else 64
    if tunes_teacher(data, bench):
        read = encoder.fine_tune(texts, data, max_tokens, bench.settings.seed)
    else:
        read = encoder.probe(texts, data, max_tokens)
    return lambda events: read(plain_texts(events, reading)) + _LINEAR_SAY * linear.logits(term_matrix(events, reading))
