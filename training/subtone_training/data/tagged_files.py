"""Reads examples that may have any number of labels, and files of label descriptions."""

import logging
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.kinds import Kind
from subtone_training.data.sources import Record, examples_in, read_with_fields
from subtone_training.data.spellings import Spellings
from subtone_workers.core.decoding.labels import LABEL_FIELDS, labels_of, strip_invisible

log = logging.getLogger(__name__)
_SEPARATOR = re.compile(r"\s*[,;|]\s*")
_NAME_SEPARATORS = re.compile(r"[_./:-]+|(?<=[a-z])(?=[A-Z])")


class TaggedExample(NamedTuple):
    event: Event
    labels: tuple[str, ...]
    """Exactly one, unless the task is multi-label."""


class TaggedFiles(NamedTuple):
    examples: list[TaggedExample]
    unlabeled: list[Event]
    is_multi_label: bool


def read_tagged(
    paths: Iterable[Path], kind: Kind, known: Sequence[str] = (), is_multi_label: bool | None = None
) -> TaggedFiles:
    """Unless the caller knows, the task is multi-label if a record lists several labels, and not under `label`."""
    records = list(read_with_fields(paths, kind, LABEL_FIELDS))
    label_lists = _written_lists(records)
    if is_multi_label is None:
        is_multi_label = any(map(_has_several, records, label_lists))
    if not is_multi_label:
        examples, unlabeled = examples_in(records, {}, known)
        return TaggedFiles([TaggedExample(event, (label,)) for event, label in examples], unlabeled, False)

    written = [label for labels in label_lists for label in labels or ()]
    spellings = Spellings.found_in(written, known)
    label_by_spelling = {spelling: spellings.find(spelling) for spelling in set(written)}
    files = TaggedFiles([], [], is_multi_label=True)
    for record, labels in zip(records, label_lists, strict=True):
        if labels is None:
            files.unlabeled.append(record.event)
            continue
        spelled = filter(None, map(label_by_spelling.__getitem__, labels))
        files.examples.append(TaggedExample(record.event, tuple(sorted(set(spelled)))))
    if files.unlabeled and all(example.labels for example in files.examples):
        message = "%d records with blank labels count as unlabeled, and are not scored. Where none applies, write []"
        log.warning(message, len(files.unlabeled))
    return files


def _has_several(record: Record, labels: list[str] | None) -> bool:
    is_in_label_column = record.fields.get("label") is not None and "labels" not in record.fields
    return not is_in_label_column and len(set(map(str.casefold, labels or ()))) > 1


def _written_lists(records: Sequence[Record]) -> list[list[str] | None]:
    """Return each record's labels as they are written, or None if nobody has labeled it."""
    label_lists: list[list[str] | None] = []
    for record in records:
        try:
            label_lists.append(labels_of(record.fields))
        except BadRecordError:
            label_lists.append(None)

    rows_with_cells = []
    for row, record in enumerate(records):
        cell = record.fields.get("labels")
        if isinstance(cell, str) and label_lists[row] == [strip_invisible(cell)]:
            rows_with_cells.append(row)
    parts_by_cell = _split_cells({records[row].fields["labels"] for row in rows_with_cells})
    for row in rows_with_cells:
        label_lists[row] = parts_by_cell[records[row].fields["labels"]]
    return label_lists


def _split_cells(cells: set[str]) -> dict[str, list[str]]:
    """`billing, refund` is a list if one of its parts is also in another cell. `Food, Drink` may be one label."""
    parts_by_cell = {cell: list(filter(None, _SEPARATOR.split(strip_invisible(cell)))) for cell in cells}
    cells_by_part = Counter[str]()
    for distinct_parts in {frozenset(map(str.casefold, parts)) for parts in parts_by_cell.values()}:
        cells_by_part.update(distinct_parts)
    for cell, parts in parts_by_cell.items():
        if all(cells_by_part[part.casefold()] == 1 for part in parts):
            parts_by_cell[cell] = [strip_invisible(cell)]
    return parts_by_cell


def read_descriptions(path: Path) -> dict[str, str]:
    """Read `name = "description"` lines. A label with an empty description is described by its name."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SubtoneError(f"{path} is not UTF-8; save it as UTF-8") from None
    except ValueError as error:
        advice = 'Write a `"name" = "description"` line for each label, with quotes around a name beyond A to Z and _'
        raise SubtoneError(f"{path} is not valid TOML: {error}. {advice}") from None
    if table.keys() == {"labels"} and isinstance(table["labels"], dict):
        table = table["labels"]
    descriptions = {}
    for name, description in table.items():
        if not isinstance(description, str):
            raise SubtoneError(f"{path}: {name} needs a description in quotes; a name with a dot needs quotes too")
        descriptions[name] = description.strip() or name_as_words(name)
    if len(Spellings.found_in(descriptions, descriptions).labels) < len(descriptions):
        raise SubtoneError(f"{path}: two of its labels differ only in spelling")
    return descriptions


def name_as_words(label: str) -> str:
    """Turn `card_arrival` or `cardArrival` into words."""
    return _NAME_SEPARATORS.sub(" ", label).strip() or label
