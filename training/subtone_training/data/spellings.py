"""Tells which spellings are one label, and which stand for a missing one or for several."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from subtone_workers.core.decoding.labels import visible

_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:\.0*)?")
# Three digits after a comma are thousands, and `2E5` may be a code.
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d\d?")
_SCIENTIFIC = re.compile(r"[+-]?\d(?:\.\d{1,20})?e(?:0|\+0?\d)")
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")
_WHOLE_OR_HALF = re.compile(r"\d+,[05]0?")
_UNSEEN = re.compile("[\u200c\u200d\ufe00-\ufe0f]")
# Each separator is also tried alone, since a part may hold another, as in `C#|Java`.
_SEPARATORS = [re.compile(pattern) for pattern in (",", ";", r"\|", "#", "[,;|#]")]
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), "1") | dict.fromkeys(("false", "f", "no", "n", "0"), "0")
_MAYBE_MISSING = {"none", "na", "n/a", "n.a.", "nil", "-", "--", "\u2013", "\u2014", "?", "."}
_MINUS_ONE = "-1"
_TEXTS_OF_A_REAL_LABEL = 10


def label_key(label: str) -> str:
    """Return what is equal for `Sport` and `sport `, and for `1`, `1.0` and `1,0`."""
    key = unicodedata.normalize("NFKC", _UNSEEN.sub("", visible(label))).casefold()
    if _DECIMAL_COMMA.fullmatch(key):
        key = key.replace(",", ".")
    elif _SCIENTIFIC.fullmatch(key):
        key = f"{Decimal(key):f}"
    number = _WHOLE_NUMBER.fullmatch(key)
    return number[1] if number else key


class Spellings:
    """A task's labels, each with the one spelling that its readers are sent."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tuple(labels)
        self._written_keys = set(map(label_key, labels))
        self._is_yes_or_no = _are_yes_and_no(set(map(self._unpadded_key, labels)))
        self._by_key: dict[str, str] = {}
        for label in labels:
            self._by_key.setdefault(self._key(label), label)

    @classmethod
    def found_in(cls, written: Iterable[str], known: Collection[str] = ()) -> "Spellings":
        """Return the labels of a file, each in one spelling. `known` are those that the task already has."""
        counts = Counter(written)
        for cell in cells_of_several(counts):
            del counts[cell]
        every = cls(_real_labels(counts, known))
        uses = Counter(map(label_key, counts.elements()))
        ranked = list(every.labels)
        if every._is_yes_or_no:
            ranked.sort(key=lambda label: (-uses[label_key(label)], _is_dressed_number(label), -counts[label]))
        else:
            ranked.sort(key=_is_dressed_number)
        chosen: dict[str, str] = {}
        for label in ranked:
            chosen.setdefault(every._key(label), label)
        found = cls(list(chosen.values()))
        # `01` must still find `yes`, where it was the file's `1` that joined them.
        found._written_keys = every._written_keys
        found._is_yes_or_no = every._is_yes_or_no
        found._by_key = chosen
        return found

    @property
    def may_hide_unlabeled(self) -> bool:
        """-1, 0 and 1 are a scale of sentiment, or two labels and a mark for none."""
        return self._by_key.keys() == {_MINUS_ONE, "0", "1"}

    def find(self, label: str) -> str | None:
        return label if label in self.labels else self._by_key.get(self._key(label))

    def are_same_as(self, labels: Sequence[str]) -> bool:
        return len(labels) == len(self.labels) and set(map(self.find, labels)) == set(self.labels)

    def _key(self, label: str) -> str:
        key = self._unpadded_key(label)
        return _TRUTH.get(key, key) if self._is_yes_or_no else key

    def _unpadded_key(self, label: str) -> str:
        """`01` is a code of its own, unless `1` is written too."""
        key = label_key(label)
        unpadded = _LEADING_ZEROS.sub("", key)
        return unpadded if unpadded in self._written_keys else key


def _are_yes_and_no(keys: set[str]) -> bool:
    """A letter without its opposite is a third label, as in T, F and N."""
    has_lone_letter = any(len(keys & letters) == 1 for letters in ({"t", "f"}, {"y", "n"}))
    return set(map(_TRUTH.get, keys)) == {"0", "1"} and not (has_lone_letter and len(keys) > 2)


def cells_of_several(written: Collection[str]) -> set[str]:
    """Return the cells such as `sport|food`, whose parts are all labels that stand alone in another cell."""
    alone = set(map(label_key, written))
    several = {cell for cell in written if _is_made_of(cell, alone)}
    # `1,0` and `2,5` have a decimal comma, unless cells such as `1,2` show that commas join labels.
    numbers = set(filter(_DECIMAL_COMMA.fullmatch, several))
    return several - numbers if all(map(_WHOLE_OR_HALF.fullmatch, numbers)) else several


def _is_made_of(cell: str, keys: set[str]) -> bool:
    for separator in _SEPARATORS:
        parts = [label_key(part) for part in separator.split(cell) if part.strip()]
        if len(parts) > 1 and keys.issuperset(parts):
            return True
    return False


def _is_dressed_number(label: str) -> bool:
    """A data frame turns 1 into 1.0, and never the other way."""
    number = _LEADING_ZEROS.sub("", label_key(label))
    return bool(_WHOLE_NUMBER.fullmatch(number)) and label.removeprefix("+") != number


def _real_labels(counts: Counter[str], known: Collection[str]) -> list[str]:
    """Leave out the words and numbers that stand for no label."""
    plain = [label for label in counts if label_key(label) not in (*_MAYBE_MISSING, _MINUS_ONE)]
    known_keys = set(map(label_key, known))
    real = []
    for label, count in counts.items():
        key = label_key(label)
        if key == _MINUS_ONE:
            is_real = _is_a_scale(plain) or (key in known_keys and _is_a_scale(known))
        else:
            is_real = key not in _MAYBE_MISSING or key in known_keys or _is_meant(label, count, plain)
        if is_real:
            real.append(label)
    return real


def _is_a_scale(labels: Iterable[str]) -> bool:
    """-1 is a label beside 0 and 1, or beside -2. Elsewhere it is how data sets mark a text without one."""
    others = {_LEADING_ZEROS.sub("", label_key(label)) for label in labels} - {_MINUS_ONE}
    return others <= {"0", "1"} or any(re.match(r"-\d", other) for other in others)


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
