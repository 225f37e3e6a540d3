"""Tells which spellings are one label, and which stand for a missing one or for several."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Self

from subtone_workers.core.decoding.labels import strip_invisible

_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:\.0*)?")
_NEGATIVE_NUMBER = re.compile(r"-\d")
# Three digits after a comma are thousands, and `2E5` may be a code.
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d\d?")
_SCIENTIFIC = re.compile(r"[+-]?\d(?:\.\d{1,20})?e(?:0|\+0?\d)")
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")
_WHOLE_OR_HALF = re.compile(r"\d+,[05]0?")
_JOINERS_AND_VARIATION_SELECTORS = re.compile("[\u200c\u200d\ufe00-\ufe0f]")
# Each separator is also tried alone, since a part may hold another, as in `C#|Java`.
_SEPARATORS = [re.compile(pattern) for pattern in (",", ";", r"\|", "#", "[,;|#]")]

_TRUE_WORDS = ("true", "t", "yes", "y", "1")
_FALSE_WORDS = ("false", "f", "no", "n", "0")
_BOOLEAN_KEYS = dict.fromkeys(_TRUE_WORDS, "1") | dict.fromkeys(_FALSE_WORDS, "0")
_OPPOSITE_LETTERS = ({"t", "f"}, {"y", "n"})

_MISSING_MARKERS = {"none", "na", "n/a", "n.a.", "nil", "-", "--", "\u2013", "\u2014", "?", "."}
"""These stand for a missing label, unless the other labels show that they are meant."""
_MINUS_ONE = "-1"
_MIN_USES_OF_A_MEANT_MARKER = 10
_LONGEST_CODE = 5


def label_key(label: str) -> str:
    """Return what is equal for `Sport` and `sport `, and for `1`, `1.0` and `1,0`."""
    plain = _JOINERS_AND_VARIATION_SELECTORS.sub("", strip_invisible(label))
    key = unicodedata.normalize("NFKC", plain).casefold()
    if _DECIMAL_COMMA.fullmatch(key):
        key = key.replace(",", ".")
    elif _SCIENTIFIC.fullmatch(key):
        key = f"{Decimal(key):f}"
    whole_number = _WHOLE_NUMBER.fullmatch(key)
    if whole_number:
        return whole_number[1]
    return key


def _keys_of(labels: Iterable[str]) -> set[str]:
    return {label_key(label) for label in labels}


def _without_leading_zeros(key: str) -> str:
    return _LEADING_ZEROS.sub("", key)


class _LabelMatcher:
    """Gives the same key to spellings of one label, which depends on what else is written."""

    def __init__(self, written: Sequence[str]) -> None:
        self._written_keys = _keys_of(written)
        self.is_yes_or_no = _are_yes_and_no({self._number_key(label) for label in written})

    def key(self, label: str) -> str:
        key = self._number_key(label)
        if self.is_yes_or_no:
            return _BOOLEAN_KEYS.get(key, key)
        return key

    def first_by_key(self, labels: Iterable[str]) -> dict[str, str]:
        first: dict[str, str] = {}
        for label in labels:
            first.setdefault(self.key(label), label)
        return first

    def _number_key(self, label: str) -> str:
        """`01` is a code of its own, unless `1` is written too."""
        key = label_key(label)
        unpadded = _without_leading_zeros(key)
        if unpadded in self._written_keys:
            return unpadded
        return key


def _are_yes_and_no(keys: set[str]) -> bool:
    # A letter without its opposite is a third label, as in T, F and N.
    has_lone_letter = any(len(keys & letters) == 1 for letters in _OPPOSITE_LETTERS)
    if has_lone_letter and len(keys) > 2:
        return False
    return set(map(_BOOLEAN_KEYS.get, keys)) == {"0", "1"}


class Spellings:
    """A task's labels, each with the one spelling that its readers are sent."""

    def __init__(self, labels: Sequence[str], matcher: _LabelMatcher | None = None) -> None:
        self.labels = tuple(labels)
        self._matcher = matcher or _LabelMatcher(labels)
        self._label_by_key = self._matcher.first_by_key(labels)

    @classmethod
    def found_in(cls, written: Iterable[str], known: Collection[str] = ()) -> Self:
        """Return the labels of a file, each in one spelling. `known` are those that the task already has."""
        counts = Counter(written)
        for cell in cells_of_several(counts):
            del counts[cell]
        spellings = _real_labels(counts, known)
        # The matcher knows every spelling: `01` must still find `yes`, where it was the file's `1` that joined them.
        matcher = _LabelMatcher(spellings)
        ranked = _best_spellings_first(spellings, counts, matcher.is_yes_or_no)
        labels = list(matcher.first_by_key(ranked).values())
        return cls(labels, matcher)

    @property
    def may_hide_unlabeled(self) -> bool:
        """-1, 0 and 1 are a scale of sentiment, or two labels and a mark for none."""
        return self._label_by_key.keys() == {_MINUS_ONE, "0", "1"}

    def find(self, label: str) -> str | None:
        """Return the task's spelling of a label, or None if the task does not have it."""
        if label in self.labels:
            return label
        return self._label_by_key.get(self._matcher.key(label))

    def are_same_as(self, labels: Sequence[str]) -> bool:
        return len(labels) == len(self.labels) and set(map(self.find, labels)) == set(self.labels)


def _best_spellings_first(spellings: Sequence[str], counts: Counter[str], is_yes_or_no: bool) -> list[str]:
    if not is_yes_or_no:
        return sorted(spellings, key=_is_reformatted_number)
    key_counts = Counter(map(label_key, counts.elements()))

    def rank(spelling: str) -> tuple[int, bool, int]:
        return (-key_counts[label_key(spelling)], _is_reformatted_number(spelling), -counts[spelling])

    return sorted(spellings, key=rank)


def _is_reformatted_number(label: str) -> bool:
    """A data frame turns 1 into 1.0, and never the other way."""
    number = _without_leading_zeros(label_key(label))
    return bool(_WHOLE_NUMBER.fullmatch(number)) and label.removeprefix("+") != number


def cells_of_several(written: Collection[str]) -> set[str]:
    """Return the cells such as `sport|food`, whose parts are all labels that stand alone in another cell."""
    keys = _keys_of(written)
    joined = {cell for cell in written if _is_joined_from(cell, keys)}
    # `1,0` and `2,5` have a decimal comma, unless cells such as `1,2` show that commas join labels.
    numbers = set(filter(_DECIMAL_COMMA.fullmatch, joined))
    if all(map(_WHOLE_OR_HALF.fullmatch, numbers)):
        return joined - numbers
    return joined


def _is_joined_from(cell: str, keys: set[str]) -> bool:
    for separator in _SEPARATORS:
        parts = [part for part in separator.split(cell) if part.strip()]
        if len(parts) > 1 and _keys_of(parts) <= keys:
            return True
    return False


def _real_labels(counts: Counter[str], known: Collection[str]) -> list[str]:
    """Leave out the words and numbers that stand for no label."""
    doubtful_keys = {*_MISSING_MARKERS, _MINUS_ONE}
    certain_labels = [label for label in counts if label_key(label) not in doubtful_keys]
    known_keys = _keys_of(known)
    real_labels = []
    for label, count in counts.items():
        key = label_key(label)
        if key == _MINUS_ONE:
            is_on_known_scale = key in known_keys and _is_a_scale(known)
            is_real = is_on_known_scale or _is_a_scale(certain_labels)
        elif key in _MISSING_MARKERS:
            is_real = key in known_keys or _is_meant_as_label(label, count, certain_labels)
        else:
            is_real = True
        if is_real:
            real_labels.append(label)
    return real_labels


def _is_a_scale(labels: Iterable[str]) -> bool:
    """-1 is a label beside 0 and 1, or beside -2. Elsewhere it is how data sets mark a text without one."""
    other_keys = set(map(_without_leading_zeros, _keys_of(labels))) - {_MINUS_ONE}
    return other_keys <= {"0", "1"} or any(map(_NEGATIVE_NUMBER.match, other_keys))


def _is_meant_as_label(marker: str, count: int, other_labels: Sequence[str]) -> bool:
    """A word such as `None` is a label if it is written as the others are: beside `Mild`, and not beside `sport`."""
    if count < _MIN_USES_OF_A_MEANT_MARKER:
        return False
    if marker in ("none", "NONE"):
        return True
    if marker == "None":
        return len(_keys_of(other_labels)) < 2 or all(map(_is_capitalized_word, other_labels))
    if marker == "NA":
        return all(map(_is_uppercase_code, other_labels))
    return marker == "-" and "+" in other_labels


def _is_capitalized_word(label: str) -> bool:
    return label[0].isupper() and not label.isupper() and label_key(label) not in _BOOLEAN_KEYS


def _is_uppercase_code(label: str) -> bool:
    return label.isupper() and len(label) <= _LONGEST_CODE and label_key(label) not in _BOOLEAN_KEYS
