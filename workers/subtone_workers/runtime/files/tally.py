"""Counts what a file's reader should be told, beside its bad records."""

import re
from array import array
from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from subtone_schemas.events import Event
from subtone_workers.core.decoding.fields import CONTENT_FIELDS, content_id

_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")
_get_id = attrgetter("id")


def counted(count: int) -> str:
    return f"{count:,} record{'' if count == 1 else 's'}"


class IdTally:
    """Finds the different records that share an id. It keeps 16 bytes a record, and no text."""

    def __init__(self) -> None:
        self._ids = array("q")
        self._contents = array("q")
        self._rounded = 0

    def add(self, events: Sequence[Event]) -> bool:
        """Give an id of its own to each event whose id a spreadsheet has rounded, and tell if there were any."""
        if not events:
            return False
        ids = list(map(_get_id, events))
        rounded = []
        if "+" in "".join(ids):
            rounded = [index for index, each in enumerate(ids) if _ROUNDED_ID.fullmatch(each)]
        for index in rounded:
            ids[index] = events[index].id = f"{ids[index]}~{content_id(events[index])[:16]}"
        self._rounded += len(rounded)
        get_content = attrgetter(*(name for name in CONTENT_FIELDS if hasattr(events[0], name)))
        self._ids.fromlist(list(map(hash, ids)))
        self._contents.fromlist(list(map(hash, map(get_content, events))))
        return bool(rounded)

    def notes(self) -> Iterator[str]:
        if self._rounded:
            yield (
                f"{counted(self._rounded)} had an id that was rounded, as a spreadsheet does to long numbers. "
                "A hash of the content was added to keep them apart; export ids as text to keep them whole"
            )
        if replaced := self._replaced():
            yield (
                f"{counted(replaced)} had the same id as a different, later one. That counts as an edit, so a report, "
                "the archive and an index keep only the last; give each record an id of its own to keep all"
            )

    def _replaced(self) -> int:
        ids = np.frombuffer(self._ids, np.int64)
        versions = ids * 31 + np.frombuffer(self._contents, np.int64)
        return _count_distinct(versions) - _count_distinct(ids)


def _count_distinct(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values))))
