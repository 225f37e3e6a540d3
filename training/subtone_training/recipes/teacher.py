"""The default teacher: a pretrained transformer and a linear model, which err on different texts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_training.data.dataset import Dataset
from subtone_training.data.terms import term_matrix
from subtone_training.recipes.linear import fit_linear
from subtone_training.recipes.workbench import Scorer, Workbench
from subtone_workers.core.text.batch import texts_of
from subtone_workers.core.text.clean import clean

_LINEAR_BLEND_WEIGHT = 0.7
_LONG_TEXT_CHARACTERS = 600
_LONG_TEXT_TOKENS = 256
_SHORT_TEXT_TOKENS = 64
_MIN_EXAMPLES_TO_TUNE = 1000


def plain_texts(events: Sequence[Event], reading: Reading) -> list[str]:
    """Return the fields that are read of each event as one string, without markup."""
    texts = []
    for fields in texts_of(events, reading):
        joined = b"\n".join(map(clean, fields))
        texts.append(joined.decode().strip())
    return texts


def has_long_texts(data: Dataset) -> bool:
    body_lengths = [len(event.body or "") for event in data.events]
    return bool(np.median(body_lengths) > _LONG_TEXT_CHARACTERS)


def tunes_teacher(data: Dataset, bench: Workbench) -> bool:
    """Whether the transformer is fine-tuned, or left frozen."""
    if bench.settings.tune_teacher is not None:
        return bench.settings.tune_teacher
    # On few or long texts, a frozen encoder is as good, and every fold can share its work.
    return len(data) >= _MIN_EXAMPLES_TO_TUNE and not has_long_texts(data)


def fit_teacher(data: Dataset, bench: Workbench) -> Scorer:
    """Fit both models and add their logits. With no transformer in the settings, the linear model is the teacher."""
    reading = bench.reading
    encoder = bench.encoder
    linear = fit_linear(data, reading, contrast=data.follows_outlets)

    def linear_logits(events: Sequence[Event]) -> NDArray[np.float64]:
        return linear.logits(term_matrix(events, reading))

    if encoder is None:
        return linear_logits

    texts = plain_texts(data.events, reading)
    max_tokens = _LONG_TEXT_TOKENS if has_long_texts(data) else _SHORT_TEXT_TOKENS
    if tunes_teacher(data, bench):
        score_texts = encoder.fine_tune(texts, data, max_tokens, bench.settings.seed)
    else:
        score_texts = encoder.probe(texts, data, max_tokens)

    def blended_logits(events: Sequence[Event]) -> NDArray[np.float64]:
        transformer_logits = score_texts(plain_texts(events, reading))
        return transformer_logits + _LINEAR_BLEND_WEIGHT * linear_logits(events)

    return blended_logits
