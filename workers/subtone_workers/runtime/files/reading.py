"""Reads the records of a user's file, in the format that its name gives."""

import gzip
import io
import logging
import math
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any, NamedTuple

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.core.decoding.decoder import Decoded, EventDecoder
from subtone_workers.core.decoding.paths import RecordPaths
from subtone_workers.runtime.files.delimited import read_delimited
from subtone_workers.runtime.files.file_decoder import FileDecoder
from subtone_workers.runtime.files.lines import read_lines
from subtone_workers.runtime.files.records import FileBatch, FileRecord

log = logging.getLogger(__name__)

STANDARD_INPUT = Path("-")
_BATCH_BYTES = 2**21
_BUFFER_BYTES = 2**18
_GUESSED_ROW_BYTES = 2048
_GZIP_SUFFIX = ".gz"
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_DELIMITER_BY_SUFFIX = {".csv": ",", ".tsv": "\t", ".tab": "\t"}


class _UndecodedBatch(NamedTuple):
    positions: list[str]
    records: list[Any]


def read_events(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Decoded | BadRecordError]]:
    """Yield each record's position, with its event or the reason why it has none."""
    for batch in read_batches(path, decoder):
        yield from zip(batch.positions, batch.decoded, strict=True)


def read_batches(path: Path, decoder: EventDecoder, *, whole: bool = False) -> Iterator[FileBatch]:
    """As `read_events`, many at a time, or with `whole` all at once. At the end, log what was skipped or dropped."""
    file_decoder = FileDecoder(decoder)
    max_bytes = math.inf if whole else _BATCH_BYTES
    try:
        for batch in _in_batches(read_records(path, decoder), max_bytes):
            yield file_decoder.decode(batch.positions, batch.records)
    finally:
        for warning in file_decoder.warnings(_display_name(path)):
            log.warning("%s", warning)


def read_records(path: Path, decoder: EventDecoder) -> Iterator[FileRecord]:
    """Yield each record's position, with the record as bytes, as a mapping or as a `BadRecordError`."""
    return read_records_at(path, decoder.paths)


def read_records_at(path: Path, paths: RecordPaths) -> Iterator[FileRecord]:
    """As `read_records`, for a caller that has no decoder."""
    uncompressed_name = path.name.lower().removesuffix(_GZIP_SUFFIX)
    suffix = Path(uncompressed_name).suffix
    try:
        # The readers of workbooks and of Parquet are imported late, so that other files do not wait for them.
        if suffix in _WORKBOOK_SUFFIXES:
            from subtone_workers.runtime.files.workbooks import read_workbook

            yield from read_workbook(path, paths)
        elif suffix in _PARQUET_SUFFIXES:
            from subtone_workers.runtime.files.parquet import read_parquet

            yield from read_parquet(path, paths)
        elif suffix in _DELIMITER_BY_SUFFIX:
            with _open(path) as stream:
                yield from read_delimited(stream, paths, _DELIMITER_BY_SUFFIX[suffix])
        else:
            with _open(path) as stream:
                yield from read_lines(stream, paths)
    except (OSError, EOFError, zlib.error, SubtoneError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SubtoneError(f"{path}: {cause}") from None


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    if path == STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    if path.name.lower().endswith(_GZIP_SUFFIX):
        # GzipFile would read each line with a call in Python.
        return io.BufferedReader(gzip.GzipFile(path), _BUFFER_BYTES)
    return path.open("rb", _BUFFER_BYTES)


def _display_name(path: Path) -> str:
    if path == STANDARD_INPUT:
        return "standard input"
    return str(path)


def _in_batches(file_records: Iterator[FileRecord], max_bytes: float) -> Iterator[_UndecodedBatch]:
    positions: list[str] = []
    records: list[Any] = []
    batch_bytes = 0
    try:
        for position, record in file_records:
            positions.append(position)
            records.append(record)
            batch_bytes += len(record) if type(record) is bytes else _GUESSED_ROW_BYTES
            if batch_bytes > max_bytes:
                yield _UndecodedBatch(positions, records)
                positions = []
                records = []
                batch_bytes = 0
    except SubtoneError:
        # A file that breaks off still gives what came before.
        yield _UndecodedBatch(positions, records)
        raise
    yield _UndecodedBatch(positions, records)
