"""Reads labeled and unlabeled examples from users' files."""

import heapq
import itertools
import logging
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.kinds import Kind
from subtone_training.data.dataset import Example, outlet_of
from subtone_training.data.spellings import Spellings, cells_of_several
from subtone_workers.core.decoding.decoder import EventDecoder, parse_json
from subtone_workers.core.decoding.fields import find
from subtone_workers.core.decoding.labels import LABEL_FIELDS, SEVERAL_LABELS, is_rejected, label_of, several_labels
from subtone_workers.core.text.names import fold_name
from subtone_workers.runtime.files.reading import STANDARD_INPUT, read_events, read_records

log = logging.getLogger(__name__)
T = TypeVar("T")
# Prodigy's and doccano's, Label Studio's, and older doccano's.
_EXPORTED_TEXT_PATHS = ("text", "data.text", "data")
_RECORDS_TO_TELL_BY = 1000
_MOST_WARNINGS = 5


def read_with_fields(
    paths: Iterable[Path], kind: Kind, fields: Sequence[str]
) -> Iterator[tuple[Event, dict[str, Any]]]:
    """Yield each event with the other fields asked for. A bad record is reported and left out."""
    for path in paths:
        yield from _good_records(path, _decoder_for(path, replace(kind, carry=tuple(fields), id_from_key=False)))


def _decoder_for(path: Path, kind: Kind) -> EventDecoder:
    """Map the body to where annotation tools put the text, if neither the user nor the file says otherwise."""
    usual = EventDecoder(kind)
    is_mapped = "title" in kind.mapped_fields or "body" in kind.mapped_fields
    # A pipe can be read only once.
    if is_mapped or path == STANDARD_INPUT or not path.is_file():
        return usual
    if any(_is_our_shape(record, usual) for record in _first_records(path, usual)):
        return usual
    for text_path in _EXPORTED_TEXT_PATHS:
        decoder = EventDecoder(replace(kind, mapped_fields={**kind.mapped_fields, "body": text_path}))
        if any(isinstance(find(record, text_path), str) for record in _first_records(path, decoder)):
            log.info("%s: `%s` is read as the body", path, text_path)
            return decoder
    return usual


def _is_our_shape(record: Any, decoder: EventDecoder) -> bool:
    """Only decoding finds the text inside a database's envelope."""
    has_text_field = any(find(record, path) is not None for path in decoder.text_paths)
    return has_text_field or not isinstance(decoder.fresh().attempt(record), BadRecordError)


def _first_records(path: Path, decoder: EventDecoder) -> Iterator[Mapping[str, Any]]:
    """What is wrong with the file or a record is said when it is read in earnest."""
    with suppress(SubtoneError):
        for _, record in itertools.islice(read_records(path, decoder), _RECORDS_TO_TELL_BY):
            with suppress(BadRecordError):
                parsed = parse_json(record) if isinstance(record, bytes) else record
                if isinstance(parsed, Mapping):
                    yield parsed


def _good_records(path: Path, decoder: EventDecoder) -> Iterator[tuple[Event, dict[str, Any]]]:
    """A file with only bad records is an error."""
    reasons = Counter[str]()
    first_errors: dict[str, BadRecordError] = {}
    has_good_record = False
    for position, decoded in read_events(path, decoder):
        if not isinstance(decoded, BadRecordError):
            has_good_record = True
            yield decoded[0], decoded[1] or {}
            continue
        reasons[decoded.reason] += 1
        first_errors.setdefault(decoded.reason, decoded)
        if reasons.total() <= _MOST_WARNINGS:
            log.warning("%s, %s is left out: %s", path, position, decoded)
    if not reasons:
        return
    reason, count = reasons.most_common(1)[0]
    cause = f"in {count:,} of them: {first_errors[reason]}"
    if not has_good_record:
        raise SubtoneError(f"{path}: none of its {reasons.total():,} records can be read; {cause}")
    if reasons.total() > _MOST_WARNINGS:
        log.warning("%s: %d records in all are left out; %s", path, reasons.total(), cause)


def side_by_outlet(sides: Mapping[str, Sequence[str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for side, outlets in sides.items():
        for outlet in outlets:
            if found.setdefault(fold_name(outlet), side) != side:
                raise SubtoneError(f"the outlet {outlet} is on two sides")
    return found


def read_examples(
    paths: Iterable[Path],
    kind: Kind,
    sides: Mapping[str, Sequence[str]],
    known: Sequence[str] = (),
) -> tuple[list[Example], list[Event]]:
    """Return the examples and the events with no label. With `sides`, the outlet labels any that names no side."""
    records = _read_labels(paths, kind)
    written = [label for _, label in records if label]
    spellings = Spellings(list(sides)) if sides else Spellings.found_in(written, known)
    spelled = {label: spellings.find(label) for label in set(written)}
    if not sides and (markers := Counter(label for label in written if not spelled[label])):
        message = "%d records count as unlabeled, since their label is %s. If that is a real label, rename it"
        log.warning(message, markers.total(), " or ".join(markers))
    if spellings.may_hide_unlabeled and not (sides or known):
        log.warning("-1 is read as a label beside 0 and 1. If it means unlabeled, leave those labels blank")
    by_outlet = side_by_outlet(sides)
    examples = []
    unlabeled = []
    for event, label in records:
        if found := spelled.get(label or "") or by_outlet.get(outlet_of(event)):
            examples.append((event, found))
        else:
            unlabeled.append(event)
    return examples, unlabeled


def _read_labels(paths: Iterable[Path], kind: Kind) -> list[tuple[Event, str | None]]:
    """Return each event with its label as written, and report the labels that cannot be used."""
    records: list[tuple[Event, str | None]] = []
    problems = Counter[str]()
    rejected = 0
    for event, fields in read_with_fields(paths, kind, LABEL_FIELDS):
        label = None
        try:
            label = label_of(fields)
        except BadRecordError as error:
            problems[_with_remedy(error)] += 1
        records.append((event, label))
        rejected += is_rejected(fields)
    several = cells_of_several({label for _, label in records if label})
    if several:
        problems[_with_remedy(several_labels())] += sum(label in several for _, label in records)
        records = [(event, None if label in several else label) for event, label in records]
    if rejected:
        log.info("%d records count as unlabeled: their annotator rejected or skipped them", rejected)
    usable = sum(label is not None for _, label in records)
    for problem, count in problems.items():
        if count > usable:
            raise SubtoneError(f"in {count:,} of {len(records):,} records, {problem}")
        log.warning("%d records count as unlabeled: %s", count, problem)
    return records


def _with_remedy(error: BadRecordError) -> str:
    remedy = "; keep one, or make a yes-or-no task of each" if error.reason == SEVERAL_LABELS else ""
    return f"{error}{remedy}"


class Sample(Generic[T]):
    """Keeps the `limit` items whose ids hash lowest: a uniform sample that does not depend on the order of reading."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._heap: list[tuple[int, int, T]] = []
        self._ties = itertools.count()

    def offer(self, item_id: str, item: T) -> None:
        keep = heapq.heappush if len(self._heap) < self._limit else heapq.heappushpop
        keep(self._heap, (-zlib.crc32(item_id.encode()), next(self._ties), item))

    def items(self) -> list[T]:
        return [item for _, _, item in sorted(self._heap)]


def sample(events: Iterable[Event], limit: int) -> list[Event]:
    chosen = Sample[Event](limit)
    for event in events:
        chosen.offer(event.id, event)
    return chosen.items()
