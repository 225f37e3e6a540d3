"""Finds the paths in a sample of events, and describes the values at each."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from subtone_workers.core.decoding.dates import read_date
from subtone_workers.core.decoding.fields import find, replace_surrogates
from subtone_workers.core.decoding.nulls import is_null_marker
from subtone_workers.core.decoding.readers import read_group

Row = Mapping[str, Any]

_DEEPEST_PATH = 8
_MOST_PATHS = 500
"""An object may be keyed by ids, and then each event has paths of its own."""
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
# Chinese, Japanese and Thai have no spaces, and about two characters to a word.
_UNSPACED_WORD = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}")


@dataclass(frozen=True)
class Field:
    """A path, with the values that the sample has there."""

    path: str
    values: list[str]
    """One for each event that has any. Of a list, it is the longest item, so that many tags do not pass for a text."""
    coverage: float
    """The share of events that have a value."""
    is_list: bool

    @property
    def depth(self) -> int:
        return self.path.count(".")

    @property
    def name_words(self) -> list[str]:
        """The words of the path in lower case, so that `createdAt` and `Created at` are alike."""
        return _WORD.findall(_WORD_START.sub(" ", self.path).lower())

    def is_named(self, words: Collection[str]) -> bool:
        return any(word in words for word in self.name_words)

    @property
    def distinct_count(self) -> int:
        return len(set(self.values))

    @property
    def distinct_share(self) -> float:
        return self.distinct_count / len(self.values)

    @property
    def mean_length(self) -> float:
        return fmean(map(len, self.values))

    @property
    def mean_words(self) -> float:
        return fmean(map(_count_words, self.values))

    @property
    def date_share(self) -> float:
        return fmean(read_date(value) is not None for value in self.values)

    @property
    def is_numeric(self) -> bool:
        return all(value.replace(".", "", 1).isdecimal() for value in self.values)


def fields_of(rows: Sequence[Row]) -> list[Field]:
    """Return the fields that have any value, in the order in which they first appear."""
    paths: dict[str, None] = {}
    for row in rows:
        if len(paths) < _MOST_PATHS:
            paths |= dict.fromkeys(_paths_in(row, steps=()))
    fields = [_field_at(path, rows) for path in list(paths)[:_MOST_PATHS]]
    return [field for field in fields if field.values]


def _paths_in(value: Any, steps: tuple[str, ...]) -> Iterator[str]:
    if len(steps) > _DEEPEST_PATH:
        return
    if isinstance(value, Mapping):
        for name, item in value.items():
            if _fits_in_settings(name):
                yield from _paths_in(item, (*steps, name))
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, list):
                yield from _paths_in(item, steps)
    else:
        yield ".".join(steps)


def _fits_in_settings(name: object) -> bool:
    return isinstance(name, str) and bool(name) and name == replace_surrogates(name)


def _field_at(path: str, rows: Sequence[Row]) -> Field:
    """The decoder's own `find` reads the values, so a path that it cannot follow has none."""
    values = []
    is_list = False
    for row in rows:
        found = find(row, path)
        is_list |= isinstance(found, list)
        value = _as_text(found)
        if value and not is_null_marker(value):
            values.append(value)
    return Field(path, values, len(values) / len(rows), is_list)


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return max(map(_as_text, value), key=len, default="")
    if isinstance(value, str):
        return value.strip()
    return read_group(value) or ""


def _count_words(text: str) -> int:
    return max(len(text.split()), len(_UNSPACED_WORD.findall(text)))
