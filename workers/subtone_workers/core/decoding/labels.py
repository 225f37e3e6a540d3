"""Reads a label as spreadsheets, databases and annotation tools write it."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.fields import read_name

LABEL_FIELDS = ("label", "labels", "accept", "cats", "annotations", "answer", "was_cancelled")
"""The fields of a record that `label_of` looks at."""
SEVERAL_LABELS = "several_labels"

_REJECTIONS = {"reject", "rejected", "ignore", "ignored"}
_MISSING = {"null", "(null)", "<null>", "[null]", "\\n", "nan", "nat", "<na>", "<nil>", "undefined", "#n/a"}
_SPREADSHEET_ERROR = re.compile(r"#(value!|ref!|name\?|div/0!|num!|null!|error!|spill!|calc!)")
# The keys under which tools and Avro's unions put a label, the most telling first.
_HOLDERS = ("label", "labels", "choices", "taxonomy", "name", "value", "class", "category", "title", "text")
_UNION_BRANCHES = ("string", "int", "long", "double", "boolean")
_DATABASE_ARRAY = re.compile(r"\{([^{}:]*)\}")
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0"
_JOINERS = "\u200c\u200d"
_LONGEST_LITERAL = 10_000
_DEEPEST = 8


def label_of(record: Mapping[str, Any]) -> str | None:
    """Return a record's label, or None if it has none or its annotator rejected it."""
    if is_rejected(record):
        return None
    # In a choice task of Prodigy's, `accept` holds the answer and `label` only a heading.
    for name in ("accept", "label", "labels", "cats"):
        value = _parsed(record.get(name))
        is_a_flag = name == "accept" and not isinstance(value, list | tuple)
        if not is_a_flag and (label := read_label(value)):
            return label
    return _agreed_label(_parsed(record.get("annotations")))


def is_rejected(record: Mapping[str, Any]) -> bool:
    answer = str(record.get("answer")).strip().lower()
    was_cancelled = str(record.get("was_cancelled")).strip().lower()
    return answer in _REJECTIONS or was_cancelled in ("true", "t", "1", "1.0")


def read_label(value: Any) -> str | None:
    """Return the one label that a value holds. Several raise `BadRecordError`."""
    labels = _labels_in(value, _DEEPEST)
    if len({label.casefold() for label in labels}) > 1:
        raise several_labels()
    return labels[0] if labels else None


def several_labels() -> BadRecordError:
    return BadRecordError(SEVERAL_LABELS, "the record has several labels, and a task gives each text one")


def _labels_in(value: Any, depth: int) -> list[str]:
    if not depth:
        return []
    value = _parsed(value)
    if isinstance(value, Mapping):
        return _labels_in(_held_by(value), depth - 1)
    if isinstance(value, list | tuple | set):
        return [label for item in value for label in _labels_in(item, depth - 1)]
    text = str(value).lower() if isinstance(value, bool) else read_name(value)
    label = visible(text or "").removeprefix("__label__")
    is_missing = label.lower() in _MISSING or _SPREADSHEET_ERROR.fullmatch(label.lower())
    return [label] if label and not is_missing else []


def _held_by(holder: Mapping[Any, Any]) -> Any:
    if is_rejected(holder):
        return None
    for key in (*_HOLDERS, *_UNION_BRANCHES):
        if key in holder:
            return holder[key]
    # spaCy's categories, and one-hot rows, give each label a share.
    if "id" not in holder and all(isinstance(share, int | float) for share in holder.values()):
        return [label for label, share in holder.items() if share > 0.5]
    raise BadRecordError("bad_label", "the label is an object with no `label`, `name` or `value`")


def _parsed(value: Any) -> Any:
    """A table's cell holds a list or an object as JSON, as Python prints it, or as a PostgreSQL array."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{", "('", "b'")):
        return value
    # NumPy prints no commas, and Python would join its items into one.
    text = value.strip().replace("' '", "', '")
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ast.literal_eval(text[:_LONGEST_LITERAL])
    if array := _DATABASE_ARRAY.fullmatch(text):
        return array[1].split(",")
    return value


def _agreed_label(annotations: Any) -> str | None:
    """Return the label that most annotators chose, in an export of Label Studio's or doccano's."""
    votes = Counter[str]()
    for annotation in annotations if isinstance(annotations, list | tuple) else ():
        if isinstance(annotation, Mapping) and not is_rejected(annotation):
            chosen = list(_choices(annotation["result"])) if "result" in annotation else annotation.get("label")
            if label := read_label(chosen):
                votes[label] += 1
    return majority(votes)


def _choices(results: Any) -> Iterable[Any]:
    """Comments and marked spans stand among the results too."""
    for result in results if isinstance(results, list | tuple) else ():
        if isinstance(result, Mapping) and isinstance(value := result.get("value"), Mapping):
            yield value.get("choices") or value.get("taxonomy") or value.get("rating")


def majority(votes: Counter[str]) -> str | None:
    """Return the label with the most votes, or None in a tie."""
    leaders = votes.most_common(2)
    is_tie = len(leaders) == 2 and leaders[0][1] == leaders[1][1]
    return leaders[0][0] if leaders and not is_tie else None


def visible(text: str) -> str:
    """Drop what cannot be seen. Joiners stay inside a word, where Persian and emoji need them."""
    if not (text.isascii() and text.isprintable()):
        text = "".join(filter(_is_shown, text)).strip().strip(_JOINERS)
    return " ".join(text.split())


def _is_shown(character: str) -> bool:
    if character.isspace() or character in _JOINERS:
        return True
    return unicodedata.category(character) not in ("Cc", "Cf") and character not in _BLANK_LETTERS
