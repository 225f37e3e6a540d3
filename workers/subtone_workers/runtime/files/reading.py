"""Reads the records of a user's file, in the format that its name gives."""

import gzip
import io
import logging
import math
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from subtone_schemas.errors import BadRecordError, Deletion, SubtoneError
from subtone_workers.core.decoding.decoder import Decoded, EventDecoder, parse_json
from subtone_workers.runtime.files.lines import read_lines
from subtone_workers.runtime.files.tables import read_csv
from subtone_workers.runtime.files.tally import IdTally, counted

log = logging.getLogger(__name__)
STANDARD_INPUT = Path("-")
_BATCH_BYTES = 2**21
_BUFFER_BYTES = 2**18
_GUESSED_ROW_BYTES = 2048
_DELIMITER_BY_SUFFIX = {".csv": ",", ".tsv": "\t", ".tab": "\t"}


@dataclass(frozen=True)
class FileBatch:
    """Records as the file holds them, where they stand, and what became of each."""

    positions: list[str]
    records: list[Any]
    decoded: list[Decoded | BadRecordError]


def read_records(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Any]]:
    """Yield each record's position, with the record as bytes, as a mapping or as a `BadRecordError`."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    try:
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            from subtone_workers.runtime.files.workbooks import read_workbook

            yield from read_workbook(path, decoder.text_paths, decoder.all_paths)
            return
        if suffix in (".parquet", ".pq"):
            from subtone_workers.runtime.files.parquet import read_parquet

            yield from read_parquet(path, decoder.all_paths)
            return
        with _open(path) as stream:
            if delimiter := _DELIMITER_BY_SUFFIX.get(suffix):
                rows = read_csv(stream, decoder.text_paths, decoder.all_paths, delimiter)
                yield from ((f"line {line}", row) for line, row in rows)
            else:
                yield from read_lines(stream, decoder.text_paths, decoder.all_paths)
    except (OSError, EOFError, zlib.error, SubtoneError) as error:
        raise SubtoneError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    if path == STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    if path.name.lower().endswith(".gz"):
        # GzipFile would read each line with a call in Python.
        return io.BufferedReader(gzip.GzipFile(path), _BUFFER_BYTES)
    return path.open("rb", _BUFFER_BYTES)


def read_events(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Decoded | BadRecordError]]:
    """Yield each record's position, with its event or the reason why it has none."""
    for batch in read_batches(path, decoder):
        yield from zip(batch.positions, batch.decoded, strict=True)


def read_batches(path: Path, decoder: EventDecoder, *, whole: bool = False) -> Iterator[FileBatch]:
    """As `read_events`, many at a time, or with `whole` all at once. At the end, log what was skipped or dropped."""
    reading = _Reading(decoder.fresh())
    try:
        for positions, records in _in_batches(read_records(path, decoder), math.inf if whole else _BATCH_BYTES):
            yield reading.decode(positions, records)
    finally:
        for note in reading.notes():
            log.warning("%s%s", "standard input" if path == STANDARD_INPUT else path, note)


class _Reading:
    """Decodes one file, and keeps count of all that would otherwise pass in silence."""

    def __init__(self, decoder: EventDecoder) -> None:
        self._decoder = decoder
        self._ids = IdTally()
        self._deletions = 0
        self._has_events = False
        self._first_drops: dict[str, str] = {}

    def decode(self, positions: list[str], records: list[Any]) -> FileBatch:
        batch = FileBatch(positions, records, self._decoder.attempt_all(records))
        self._place_first_drops(batch)
        events = [each[0] for each in batch.decoded if type(each) is tuple]
        if len(events) < len(records):
            batch = self._without_deletions(batch)
        self._has_events |= bool(events)
        if self._ids.add(events):
            self._write_ids(batch)
        return batch

    def notes(self) -> Iterator[str]:
        """Yield what to say after the file's name."""
        fields = self._decoder.fields
        for name, position in self._first_drops.items():
            yield f", {position} {fields.why_dropped[name]}. It was left out of {counted(fields.dropped[name])}"
        for name, other in fields.read_from.items():
            yield f": {other} was read as `{name}`"
        for name in sorted(fields.never_found) if self._has_events else ():
            yield f" has no `{fields.paths[name]}` in any record"
        if self._deletions:
            yield f": skipped {counted(self._deletions)} that deleted a row"
        for note in self._ids.notes():
            yield f": {note}"

    def _place_first_drops(self, batch: FileBatch) -> None:
        """Decoding counts by the batch, so go through it again the first time that a field is dropped."""
        unplaced = self._decoder.dropped.keys() - self._first_drops.keys()
        if not unplaced:
            return
        again = self._decoder.fresh()
        for position, record in zip(batch.positions, batch.records, strict=True):
            again.attempt(record)
            for name in again.dropped:
                self._first_drops.setdefault(name, position)
            if unplaced <= self._first_drops.keys():
                return

    def _without_deletions(self, batch: FileBatch) -> FileBatch:
        kept = FileBatch([], [], [])
        for position, record, decoded in zip(batch.positions, batch.records, batch.decoded, strict=True):
            if isinstance(decoded, Deletion):
                self._deletions += 1
            else:
                kept.positions.append(position)
                kept.records.append(record)
                kept.decoded.append(decoded)
        return kept

    def _write_ids(self, batch: FileBatch) -> None:
        """Put the ids that were made in place of rounded ones into the records, for those who pass them on."""
        for index, decoded in enumerate(batch.decoded):
            if isinstance(decoded, tuple) and "~" in decoded[0].id:
                record = batch.records[index]
                fields = parse_json(record) if isinstance(record, bytes) else record
                batch.records[index] = {**fields, self._decoder.fields.paths["id"]: decoded[0].id}


def _in_batches(items: Iterator[tuple[str, Any]], most_bytes: float) -> Iterator[tuple[list[str], list[Any]]]:
    positions, records, size = [], [], 0
    try:
        for position, record in items:
            positions.append(position)
            records.append(record)
            size += len(record) if type(record) is bytes else _GUESSED_ROW_BYTES
            if size > most_bytes:
                yield positions, records
                positions, records, size = [], [], 0
    except SubtoneError:
        # A file that breaks off still gives what came before.
        yield positions, records
        raise
    yield positions, records
