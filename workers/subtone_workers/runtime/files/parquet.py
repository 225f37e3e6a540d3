"""Reads Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.decoding.paths import RecordPaths
from subtone_workers.runtime.files.columns import name_columns
from subtone_workers.runtime.files.records import FileRecord

_ROWS_PER_BATCH = 512


def read_parquet(path: Path, paths: RecordPaths) -> Iterator[FileRecord]:
    try:
        with pq.ParquetFile(path) as file:
            for row_number, row in enumerate(_read_rows(file, paths), 1):
                yield f"row {row_number}", row
    except pa.ArrowException as error:
        raise SubtoneError(str(error)) from None


def _read_rows(file: pq.ParquetFile, paths: RecordPaths) -> Iterator[dict[str, Any]]:
    names = name_columns(file.schema_arrow.names, paths)
    types = map(_without_nanoseconds, file.schema_arrow.types)
    schema = pa.schema(zip(names, types, strict=True))
    binary_columns = [column.name for column in schema if "binary" in str(column.type)]

    for stored_batch in file.iter_batches(batch_size=_ROWS_PER_BATCH):
        batch = stored_batch.rename_columns(names).cast(schema, safe=False)
        for row in batch.to_pylist(maps_as_pydicts="lossy"):
            for name in binary_columns:
                row[name] = _decode_bytes(row[name], is_id=name == paths.id)
            yield row


def _without_nanoseconds(column_type: pa.DataType) -> pa.DataType:
    """Round a time to what Python's can hold."""
    if pa.types.is_timestamp(column_type):
        return pa.timestamp("us", column_type.tz)
    return column_type


def _decode_bytes(value: Any, *, is_id: bool = False) -> Any:
    """Decode the strings that a writer did not mark as text. Bytes that are none, such as a UUID's, stay."""
    if isinstance(value, dict):
        return {_decode_bytes(key): _decode_bytes(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_decode_bytes, value))
    if not isinstance(value, bytes):
        return value

    try:
        text = value.decode()
    except UnicodeDecodeError:
        return value
    if is_id and not text.isprintable():
        return value
    return text
