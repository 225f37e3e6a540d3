"""Reads the records of a user's file: JSON Lines, JSON or CSV, gzipped or not, or Parquet."""

import codecs
import gzip
import logging
import math
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, cast

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.inputs.decoder import Decoded, EventDecoder, not_utf8, parse_json
from subtone_workers.inputs.tables import name_columns, read_csv

log = logging.getLogger(__name__)
STANDARD_INPUT = Path("-")
_BATCH_BYTES = 2**21
_GUESSED_ROW_BYTES = 2048


def read_records(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Any]]:
    """Yield each record's position, with the record as bytes, as a mapping or as a `BadRecordError`."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    try:
        if suffix in (".xlsx", ".xls", ".ods"):
            raise SubtoneError("workbooks are not read; save the sheet as CSV UTF-8")
        if suffix in (".parquet", ".pq"):
            yield from _read_parquet(path, decoder)
            return
        opener = gzip.open if name.endswith(".gz") else open
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else opener(path, "rb") as opened:
            stream = cast(IO[bytes], opened)
            if suffix in (".csv", ".tsv"):
                rows = read_csv(stream, decoder.text_paths, decoder.all_paths)
                yield from ((f"line {line}", row) for line, row in rows)
            else:
                yield from _read_json(stream)
    except (OSError, EOFError, zlib.error, SubtoneError) as error:
        raise SubtoneError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_events(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Decoded | BadRecordError]]:
    """Yield each record's position, with its event or the reason why it has none."""
    for positions, decoded in read_batches(path, decoder):
        yield from zip(positions, decoded, strict=True)


def read_batches(
    path: Path, decoder: EventDecoder, *, whole: bool = False
) -> Iterator[tuple[list[str], list[Decoded | BadRecordError]]]:
    """As `read_events`, many at a time, or with `whole` all at once."""
    checked = False
    for positions, records in _in_batches(read_records(path, decoder), math.inf if whole else _BATCH_BYTES):
        decoded = decoder.attempt_all(records)
        first = None if checked else next((row for row, each in enumerate(decoded) if isinstance(each, tuple)), None)
        if first is not None:
            checked, record = True, records[first]
            for doubt in decoder.doubts(parse_json(record) if isinstance(record, bytes) else record):
                log.warning("%s, %s %s", path, positions[first], doubt)
        yield positions, decoded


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


def _read_json(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    lines, mark = enumerate(stream, 1), codecs.BOM_UTF8
    filled = ((f"line {number}", text) for number, line in lines if (text := line.removeprefix(mark).strip()))
    first = next(filled, None)
    if first is None:
        return
    if first[1].startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise not_utf8()
    head = [first]
    if first[1].startswith(b"[") or first[1] == b"{":
        # This may be one JSON document in place of JSON Lines, or only a bad first record.
        head += filled
        try:
            document = parse_json(b"\n".join(line for _, line in head))
        except BadRecordError:
            pass
        else:
            items = document if isinstance(document, list) else [document]
            head = [(f"record {number}", item) for number, item in enumerate(items, 1)]
    yield from head
    yield from filled


def _read_parquet(path: Path, decoder: EventDecoder) -> Iterator[tuple[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            names = name_columns(file.schema_arrow.names, decoder.all_paths)
            # Python's times have no nanoseconds.
            types = [
                pa.timestamp("us", each.tz) if pa.types.is_timestamp(each) else each for each in file.schema_arrow.types
            ]
            schema = pa.schema(zip(names, types, strict=True))
            batches = (
                batch.rename_columns(names).cast(schema, safe=False) for batch in file.iter_batches(batch_size=512)
            )
            rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy"))
            yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
    except pa.ArrowException as error:
        raise SubtoneError(str(error)) from None
