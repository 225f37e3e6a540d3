"""The transfer set of a distillation: the texts that the teacher scores, and that the student is trained on."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from subtone_schemas.events import Event
from subtone_training.data.dataset import Dataset
from subtone_training.recipes.teacher import has_long_texts

_ENOUGH_TEXTS = 5000
_LONG_TEXTS_PER_LONE_TITLE = 8
_SLICES_PER_BODY = 3
_MIN_WORDS_PER_SLICE = 8


def transfer_set(data: Dataset, unlabeled: Sequence[Event]) -> list[Event]:
    """Return all the texts that we have, some titles alone, and if those are few, slices of the bodies."""
    whole_texts = [*data.events, *unlabeled]
    # Questions often come without a body and articles seldom do.
    one_in = _LONG_TEXTS_PER_LONE_TITLE if has_long_texts(data) else 1
    texts = whole_texts + _lone_titles(whole_texts, one_in)
    if len(texts) < _ENOUGH_TEXTS:
        for event in whole_texts:
            texts += _slices_of_body(event)
    return texts


def _lone_titles(events: Sequence[Event], one_in: int) -> list[Event]:
    titles = []
    for event in events:
        # Choosing by length picks the same ones in every fold.
        if event.title and event.body and len(event.body) % one_in == 0:
            titles.append(replace(event, body=None))
    return titles


def _slices_of_body(event: Event) -> list[Event]:
    words = (event.body or "").split()
    slice_length = max(_MIN_WORDS_PER_SLICE, math.ceil(len(words) / _SLICES_PER_BODY))
    slices = []
    for start in range(0, len(words), slice_length):
        body = " ".join(words[start : start + slice_length])
        slices.append(replace(event, title=None, body=body))
    return slices
