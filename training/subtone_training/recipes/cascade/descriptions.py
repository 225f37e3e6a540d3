"""A teacher from the labels' descriptions alone: it gives a text the label whose description is most like it."""

import numpy as np
from numpy.typing import NDArray

from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.recipes.cascade.blend import usual_blend
from subtone_training.recipes.cascade.linear import fit_linear
from subtone_training.recipes.cascade.pretrained import Pretrained, SentenceEncoder
from subtone_training.recipes.cascade.teacher import Encoder, TeacherParts
from subtone_workers.core.runners.cascade.teacher import Head

_PHRASINGS = ("{}", "{}?")
_ENGLISH_PHRASINGS = (*_PHRASINGS, "I need help with {}.", "What about my {}?")
"""A name is no sentence. The mean of several phrasings is more like the texts that it names (Radford et al. 2021)."""
_COSINE_SCALE = 20
_COSINE_OF_AN_EVEN_CHANCE = 0.25
_SHARE_OF_CENTER_REMOVED = 0.4


def teacher_from_descriptions(
    pretrained: Pretrained, descriptions: TaggedTexts, is_english: bool, seed: int
) -> TeacherParts:
    """`descriptions` has one text for each label, in their order."""
    encoder = Encoder.exported(SentenceEncoder(pretrained.model), pretrained, is_tuned=False)
    features = []
    for phrasing in _ENGLISH_PHRASINGS if is_english else _PHRASINGS:
        features.append(encoder.features([phrasing.format(text) for text in descriptions.texts]))
    head = _cosine_head(_of_length_one(np.mean(features, axis=0)), descriptions.is_multi_label)
    if descriptions.is_multi_label:
        # Nothing is held out to calibrate a sum on, and here each label's score has to be right by itself.
        return TeacherParts(encoder, head)
    parts = TeacherParts(encoder, head, fit_linear(descriptions, seed))
    return parts.weighted(usual_blend(has_head=True, has_linear=True))


def _cosine_head(features: NDArray[np.float32], is_multi_label: bool) -> Head:
    # What all the descriptions share says nothing of any one label.
    center = _SHARE_OF_CENTER_REMOVED * features.mean(axis=0)
    weights = _COSINE_SCALE * _of_length_one(features - center).T
    bias = -center @ weights
    if is_multi_label:
        bias -= _COSINE_SCALE * _COSINE_OF_AN_EVEN_CHANCE
    return Head(weights.astype(np.float32), bias.astype(np.float32))


def _of_length_one(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
