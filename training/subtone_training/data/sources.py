"""Reads labeled and unlabeled examples from users' files."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.kinds import Kind
from subtone_training.data.annotation_exports import decoder_for
from subtone_training.data.dataset import Example, outlet_of
from subtone_training.data.spellings import Spellings, cells_of_several
from subtone_workers.core.decoding.decoder import Decoded, EventDecoder
from subtone_workers.core.decoding.labels import LABEL_FIELDS, SEVERAL_LABELS, is_rejected, label_of, several_labels
from subtone_workers.core.decoding.parsing import NOT_UTF8, is_utf8
from subtone_workers.core.text.names import fold_name
from subtone_workers.runtime.files.reading import read_batches

log = logging.getLogger(__name__)

_MAX_WARNINGS_PER_FILE = 5


class Record(NamedTuple):
    event: Event
    fields: dict[str, Any]
    """Those of the fields asked for that the record has."""


class ExamplesRead(NamedTuple):
    examples: list[Example]
    unlabeled: list[Event]


@dataclass(slots=True)
class _WrittenExample:
    """An event with its label as the file spells it."""

    event: Event
    label: str | None


def read_with_fields(paths: Iterable[Path], kind: Kind, fields: Sequence[str]) -> Iterator[Record]:
    """Yield each event with the other fields asked for. A bad record is reported and left out."""
    file_kind = replace(kind, carry=tuple(fields), expects_carried=False, id_from_key=False)
    for path in paths:
        yield from _good_records(path, decoder_for(path, file_kind))


def _read_utf8(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Decoded | BadRecordError]]:
    """Refuse a file in another encoding. The rows that it would lose are no random ones, but those with accents."""
    for batch in read_batches(path, decoder):
        for position, record, decoded in zip(batch.positions, batch.records, batch.decoded, strict=True):
            is_refused = isinstance(decoded, BadRecordError) and decoded.reason == NOT_UTF8
            # The decoder lets a stray byte pass outside the text, and so in a label.
            if is_refused or (isinstance(record, bytes) and not is_utf8(record)):
                raise SubtoneError(
                    f"{path} is not UTF-8, as {position} shows. Save it as UTF-8: in a spreadsheet, "
                    'choose "CSV UTF-8" or a workbook'
                )
            yield position, decoded


def _good_records(path: Path, decoder: EventDecoder) -> Iterator[Record]:
    """Yield the records that can be read. A file with only bad records is an error."""
    reason_counts = Counter[str]()
    first_errors: dict[str, BadRecordError] = {}
    has_good_record = False
    for position, decoded in _read_utf8(path, decoder):
        if isinstance(decoded, BadRecordError):
            reason_counts[decoded.reason] += 1
            first_errors.setdefault(decoded.reason, decoded)
            if reason_counts.total() <= _MAX_WARNINGS_PER_FILE:
                log.warning("%s, %s is left out: %s", path, position, decoded)
            continue
        has_good_record = True
        event, fields = decoded
        yield Record(event, fields or {})

    bad_count = reason_counts.total()
    if bad_count == 0:
        return
    commonest_reason, count = reason_counts.most_common(1)[0]
    cause = f"in {count:,} of them: {first_errors[commonest_reason]}"
    if not has_good_record:
        raise SubtoneError(f"{path}: none of its {bad_count:,} records can be read; {cause}")
    if bad_count > _MAX_WARNINGS_PER_FILE:
        log.warning("%s: %d records in all are left out; %s", path, bad_count, cause)


def side_by_outlet(sides: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Turn each side's list of outlets into a table from an outlet's folded name to its side."""
    table: dict[str, str] = {}
    for side, outlets in sides.items():
        for outlet in outlets:
            first_side = table.setdefault(fold_name(outlet), side)
            if first_side != side:
                raise SubtoneError(f"the outlet {outlet} is on two sides")
    return table


def read_examples(
    paths: Iterable[Path],
    kind: Kind,
    sides: Mapping[str, Sequence[str]],
    known: Sequence[str] = (),
) -> ExamplesRead:
    """Return the examples and the events with no label. With `sides`, the outlet labels any that names no side.

    `known` are the labels that the task already has.
    """
    return examples_in(read_with_fields(paths, kind, LABEL_FIELDS), sides, known)


def examples_in(records: Iterable[Record], sides: Mapping[str, Sequence[str]], known: Sequence[str]) -> ExamplesRead:
    """As `read_examples`, from records that carry the fields which may hold a label."""
    rows = _written_examples(records)
    written_labels = [row.label for row in rows if row.label]
    if sides:
        label_by_spelling = _resolve(written_labels, Spellings(list(sides)))
    else:
        label_by_spelling = _discover_labels(written_labels, known)
    outlet_sides = side_by_outlet(sides)

    result = ExamplesRead(examples=[], unlabeled=[])
    for row in rows:
        label = label_by_spelling.get(row.label or "")
        if not label:
            label = outlet_sides.get(outlet_of(row.event))
        if label:
            result.examples.append((row.event, label))
        else:
            result.unlabeled.append(row.event)
    return result


def _resolve(written_labels: Iterable[str], spellings: Spellings) -> dict[str, str | None]:
    return {written: spellings.find(written) for written in set(written_labels)}


def _discover_labels(written_labels: Sequence[str], known: Sequence[str]) -> dict[str, str | None]:
    """Return the label that each spelling stands for, and warn of those that stand for none, or may."""
    spellings = Spellings.found_in(written_labels, known)
    label_by_spelling = _resolve(written_labels, spellings)
    missing_markers = Counter(written for written in written_labels if not label_by_spelling[written])
    if missing_markers:
        message = "%d records count as unlabeled, since their label is %s. If that is a real label, rename it"
        log.warning(message, missing_markers.total(), " or ".join(missing_markers))
    if spellings.may_hide_unlabeled and not known:
        log.warning("-1 is read as a label beside 0 and 1. If it means unlabeled, leave those labels blank")
    return label_by_spelling


def _written_examples(records: Iterable[Record]) -> list[_WrittenExample]:
    """Return each event with its label as written, and report the labels that cannot be used."""
    rows = []
    problem_counts = Counter[str]()
    rejected_count = 0
    for event, fields in records:
        try:
            label = label_of(fields)
        except BadRecordError as error:
            label = None
            problem_counts[_with_remedy(error)] += 1
        rows.append(_WrittenExample(event, label))
        rejected_count += is_rejected(fields)

    joined_labels = cells_of_several({row.label for row in rows if row.label})
    for row in rows:
        if row.label in joined_labels:
            row.label = None
            problem_counts[_with_remedy(several_labels())] += 1

    if rejected_count:
        log.info("%d records count as unlabeled: their annotator rejected or skipped them", rejected_count)
    _report_problems(problem_counts, rows)
    return rows


def _report_problems(problem_counts: Counter[str], rows: Sequence[_WrittenExample]) -> None:
    """Warn of each problem, and refuse the file if one spoils more labels than are left."""
    usable_count = sum(row.label is not None for row in rows)
    for problem, count in problem_counts.items():
        if count > usable_count:
            raise SubtoneError(f"in {count:,} of {len(rows):,} records, {problem}")
        log.warning("%d records count as unlabeled: %s", count, problem)


def _with_remedy(error: BadRecordError) -> str:
    if error.reason == SEVERAL_LABELS:
        return f"{error}; keep one, or name the column `labels` for a task that gives a text several"
    return str(error)
