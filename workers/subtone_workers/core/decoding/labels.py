"""Reads a label as spreadsheets, databases and annotation tools write it."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.readers import LITERAL_ERRORS, read_name

LABEL_FIELDS = ("label", "labels", "accept", "cats", "annotations", "answer", "was_cancelled")
"""The fields of a record that `label_of` looks at."""
SEVERAL_LABELS = "several_labels"

_REJECTIONS = {"reject", "rejected", "ignore", "ignored"}
_TRUE_WORDS = {"true", "t", "1", "1.0"}
_MISSING = {"null", "(null)", "<null>", "[null]", "\\n", "nan", "nat", "<na>", "<nil>", "undefined", "#n/a"}
_SPREADSHEET_ERROR = re.compile(r"#(value!|ref!|name\?|div/0!|num!|null!|error!|spill!|calc!)")
# The keys under which tools and Avro's unions put a label, the most telling first.
_LABEL_KEYS = ("label", "labels", "choices", "taxonomy", "name", "value", "class", "category", "title", "text")
_UNION_BRANCHES = ("string", "int", "long", "double", "boolean")
_DATABASE_ARRAY = re.compile(r"\{([^{}:]*)\}")
_STRUCTURE_STARTS = ("[", "{", "('", "b'")
_CONTROL_CATEGORIES = ("Cc", "Cf")
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0"
_JOINERS = "\u200c\u200d"
_LONGEST_LITERAL = 10_000
_MAX_DEPTH = 8
_CHOSEN_ABOVE = 0.5


def label_of(record: Mapping[str, Any]) -> str | None:
    """Return a record's label, or None if it has none or its annotator rejected it."""
    if is_rejected(record):
        return None
    # In a choice task of Prodigy's, `accept` holds the answer and `label` only a heading.
    for field in ("accept", "label", "labels", "cats"):
        value = _parse_cell(record.get(field))
        is_a_flag = field == "accept" and not isinstance(value, list | tuple)
        if is_a_flag:
            continue
        label = read_label(value)
        if label:
            return label
    return _majority_label(_parse_cell(record.get("annotations")))


def labels_of(record: Mapping[str, Any]) -> list[str] | None:
    """Return all of a record's labels. An empty list says that none applies, and None that nobody has labeled it."""
    if is_rejected(record):
        return None
    for field in ("accept", "labels", "label", "cats"):
        value = _parse_cell(record.get(field))
        is_a_list = isinstance(value, list | tuple | set)
        if field == "accept" and not is_a_list:
            continue
        labels = _labels_in(value, _MAX_DEPTH)
        if labels or is_a_list or (field == "cats" and isinstance(value, Mapping)):
            return labels
    return _labels_of_most_annotators(_parse_cell(record.get("annotations")))


def _labels_of_most_annotators(annotations: Any) -> list[str] | None:
    """Return the labels that at least half of them chose."""
    votes = Counter[str]()
    annotators = 0
    for annotation in _objects_in(annotations):
        if not is_rejected(annotation):
            annotators += 1
            votes.update(set(_labels_in(_choices_of(annotation), _MAX_DEPTH)))
    if not annotators:
        return None
    return sorted(label for label, count in votes.items() if 2 * count >= annotators)


def is_rejected(record: Mapping[str, Any]) -> bool:
    """Tell whether an annotator rejected or skipped a record."""
    answer = str(record.get("answer")).strip().lower()
    was_cancelled = str(record.get("was_cancelled")).strip().lower()
    return answer in _REJECTIONS or was_cancelled in _TRUE_WORDS


def read_label(value: Any) -> str | None:
    """Return the one label that a value holds. Several raise `BadRecordError`."""
    labels = _labels_in(value, _MAX_DEPTH)
    if not labels:
        return None
    distinct_labels = set(map(str.casefold, labels))
    if len(distinct_labels) > 1:
        raise several_labels()
    return labels[0]


def several_labels() -> BadRecordError:
    return BadRecordError(SEVERAL_LABELS, "the record has several labels, and a task gives each text one")


def majority(votes: Counter[str]) -> str | None:
    """Return the label with the most votes, or None in a tie."""
    leaders = [label for label, _ in votes.most_common(2)]
    if not leaders:
        return None
    is_tie = len(leaders) == 2 and votes[leaders[0]] == votes[leaders[1]]
    if is_tie:
        return None
    return leaders[0]


def strip_invisible(text: str) -> str:
    """Drop what cannot be seen. Joiners stay inside a word, where Persian and emoji need them."""
    if not (text.isascii() and text.isprintable()):
        text = "".join(filter(_is_shown, text))
        text = text.strip().strip(_JOINERS)
    return " ".join(text.split())


def _is_shown(character: str) -> bool:
    if character.isspace() or character in _JOINERS:
        return True
    return unicodedata.category(character) not in _CONTROL_CATEGORIES and character not in _BLANK_LETTERS


def _labels_in(value: Any, depth_left: int) -> list[str]:
    if not depth_left:
        return []
    value = _parse_cell(value)
    if isinstance(value, Mapping):
        return _labels_in(_unwrap_label(value), depth_left - 1)
    if isinstance(value, list | tuple | set):
        labels = []
        for item in value:
            labels += _labels_in(item, depth_left - 1)
        return labels

    label = _clean_label(value)
    if not label or _is_missing(label):
        return []
    return [label]


def _clean_label(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = read_name(value) or ""
    return strip_invisible(text).removeprefix("__label__")


def _is_missing(label: str) -> bool:
    lowercase = label.lower()
    return lowercase in _MISSING or _SPREADSHEET_ERROR.fullmatch(lowercase) is not None


def _unwrap_label(wrapper: Mapping[Any, Any]) -> Any:
    if is_rejected(wrapper):
        return None
    for key in (*_LABEL_KEYS, *_UNION_BRANCHES):
        if key in wrapper:
            return wrapper[key]
    # spaCy's categories, and one-hot rows, give each label a score.
    holds_only_numbers = all(isinstance(score, int | float) for score in wrapper.values())
    if holds_only_numbers and "id" not in wrapper:
        return [label for label, score in wrapper.items() if score > _CHOSEN_ABOVE]
    raise BadRecordError("bad_label", "the label is an object with no `label`, `name` or `value`")


def _parse_cell(value: Any) -> Any:
    """Parse a list or an object that a table's cell holds as JSON, as Python prints it, or as a PostgreSQL array."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str) or not value.lstrip().startswith(_STRUCTURE_STARTS):
        return value

    # NumPy prints no commas, and Python would join its items into one.
    text = value.strip().replace("' '", "', '")
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(*LITERAL_ERRORS):
        return ast.literal_eval(text[:_LONGEST_LITERAL])
    array = _DATABASE_ARRAY.fullmatch(text)
    if array:
        return array[1].split(",")
    return value


def _majority_label(annotations: Any) -> str | None:
    """Return the label that most annotators chose, in an export of Label Studio's or doccano's."""
    votes = Counter[str]()
    for annotation in _objects_in(annotations):
        if is_rejected(annotation):
            continue
        label = read_label(_choices_of(annotation))
        if label:
            votes[label] += 1
    return majority(votes)


def _choices_of(annotation: Mapping[str, Any]) -> Any:
    if "result" not in annotation:
        return annotation.get("label")
    choices = []
    for result in _objects_in(annotation["result"]):
        value = result.get("value")
        # Comments and marked spans stand among the results too, and have none of these keys.
        if isinstance(value, Mapping):
            choices.append(value.get("choices") or value.get("taxonomy") or value.get("rating"))
    return choices


def _objects_in(items: Any) -> Sequence[Mapping[str, Any]]:
    if not isinstance(items, list | tuple):
        return ()
    return [item for item in items if isinstance(item, Mapping)]
