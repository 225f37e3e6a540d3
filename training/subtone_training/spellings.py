"""Tells which spellings are one label, and which words stand for a missing one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from subtone_workers.inputs.labels import visible

_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:\.0*)?")
_UNSEEN = re.compile("[\u200c\u200d\ufe00-\ufe0f]")
_TRUTH = {"true": "1", "t": "1", "1": "1", "false": "0", "f": "0", "0": "0"}
_MAYBE_MISSING = {"none", "na", "n/a", "n.a.", "nil", "-", "--", "\u2013", "\u2014", "?", "."}
_TEXTS_OF_A_REAL_LABEL = 10


def label_key(label: str) -> str:
    """Return what is equal for `Sport` and `sport `, and for `1` and `1.0`."""
    key = unicodedata.normalize("NFKC", _UNSEEN.sub("", visible(label))).casefold()
    number = _WHOLE_NUMBER.fullmatch(key)
    return number[1] if number else key


class Spellings:
    """A task's labels, each with the one spelling that its readers are sent."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tuple(labels)
        self._is_true_or_false = all(label_key(label) in _TRUTH for label in labels)
        self._by_key: dict[str, str] = {}
        for label in labels:
            self._by_key.setdefault(self._key(label), label)

    @classmethod
    def found_in(cls, written: Iterable[str], known: Collection[str] = ()) -> "Spellings":
        """Return the labels of a file, spelled as they first were. `known` are those that the task already has."""
        counts = Counter(written)
        plain = [label for label in counts if label_key(label) not in _MAYBE_MISSING]
        known_keys = set(map(label_key, known))
        real = []
        for label, count in counts.items():
            key = label_key(label)
            if key not in _MAYBE_MISSING or key in known_keys or _is_meant(label, count, plain):
                real.append(label)
        # A data frame turns 1 into 1.0, and never the other way.
        real.sort(key=lambda label: label.endswith(".0"))
        return cls(list(cls(real)._by_key.values()))

    def find(self, label: str) -> str | None:
        return label if label in self.labels else self._by_key.get(self._key(label))

    def are_same_as(self, labels: Sequence[str]) -> bool:
        return len(labels) == len(self.labels) and set(map(self.find, labels)) == set(self.labels)

    def _key(self, label: str) -> str:
        key = label_key(label)
        return _TRUTH.get(key, key) if self._is_true_or_false else key


def _is_meant(marker: str, count: int, others: Sequence[str]) -> bool:
    """A word such as `None` is a label if it is written as the others are: beside `Mild`, and not beside `sport`."""
    if count < _TEXTS_OF_A_REAL_LABEL:
        return False
    if marker in ("none", "NONE"):
        return True
    if marker == "None":
        return len(set(map(label_key, others))) < 2 or all(_is_capitalized(other) for other in others)
    if marker == "NA":
        return all(other.isupper() and label_key(other) not in _TRUTH and len(other) <= 5 for other in others)
    return marker == "-" and "+" in others


def _is_capitalized(label: str) -> bool:
    return label[0].isupper() and not label.isupper() and label_key(label) not in _TRUTH
