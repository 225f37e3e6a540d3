"""A bundle's record of the texts that its model learned from, on which no score of it is fair."""

import logging
from collections.abc import Sequence

import numpy as np

from subtone_training.evaluation.metrics import Mask
from subtone_workers.core.bundle import SEEN, Bundle

log = logging.getLogger(__name__)
_KEY_TYPE = "<u8"


def seen_file(keys: Sequence[int]) -> bytes:
    return np.sort(np.array(keys, _KEY_TYPE)).tobytes()


def seen_keys(bundle: Bundle) -> set[int]:
    content = bundle.files.get(SEEN, b"")
    return set(np.frombuffer(content, _KEY_TYPE).tolist())


def are_among(keys: Sequence[int], known_keys: set[int]) -> Mask:
    return np.array([key in known_keys for key in keys], bool)


def warn_of_seen_texts(bundle: Bundle, keys: Sequence[int]) -> None:
    seen_count = int(are_among(keys, seen_keys(bundle)).sum())
    if seen_count:
        log.warning("The model was trained on %d of these %d texts, so its scores are too high", seen_count, len(keys))
