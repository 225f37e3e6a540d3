"""Finds the ids in a file that do not tell its records apart: rounded ones, and ones that are used twice."""

import re
from array import array
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from subtone_schemas.events import Event
from subtone_workers.core.decoding.fields import CONTENT_FIELDS, content_id

HASH_SEPARATOR = "~"
"""Stands between a rounded id and the hash that is added to it."""
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")
_HASH_CHARACTERS = 16
_HASH_MULTIPLIER = 31
_get_id = attrgetter("id")


def repair_rounded_ids(events: Sequence[Event]) -> int:
    """Add a hash of the content to each id that a spreadsheet has rounded, as in 1.2316E+18. Return how many."""
    # This rules out most batches without a loop in Python.
    if "+" not in "".join(map(_get_id, events)):
        return 0
    repaired = 0
    for event in events:
        if _ROUNDED_ID.fullmatch(event.id):
            event.id += HASH_SEPARATOR + content_id(event)[:_HASH_CHARACTERS]
            repaired += 1
    return repaired


class DuplicateIds:
    """Finds the different records that share an id. It keeps 16 bytes a record, and no text."""

    def __init__(self) -> None:
        self._id_hashes = array("q")
        self._content_hashes = array("q")

    def add(self, events: Sequence[Event]) -> None:
        if not events:
            return
        content_fields = [name for name in CONTENT_FIELDS if hasattr(events[0], name)]
        ids = map(_get_id, events)
        contents = map(attrgetter(*content_fields), events)
        self._id_hashes.fromlist(list(map(hash, ids)))
        self._content_hashes.fromlist(list(map(hash, contents)))

    def count_replaced(self) -> int:
        """Return how many records have the id of a later one with other content."""
        id_hashes = np.frombuffer(self._id_hashes, np.int64)
        content_hashes = np.frombuffer(self._content_hashes, np.int64)
        version_hashes = id_hashes * _HASH_MULTIPLIER + content_hashes
        return _count_distinct(version_hashes) - _count_distinct(id_hashes)


def _count_distinct(values: np.ndarray) -> int:
    if not len(values):
        return 0
    return 1 + int(np.count_nonzero(np.diff(np.sort(values))))
