"""Reads Parquet."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.files.tables import name_columns


def read_parquet(path: Path, all_paths: Sequence[str]) -> Iterator[tuple[str, Any]]:
    try:
        with pq.ParquetFile(path) as file:
            for number, row in enumerate(_rows(file, all_paths), 1):
                yield f"row {number}", row
    except pa.ArrowException as error:
        raise SubtoneError(str(error)) from None


def _rows(file: Any, all_paths: Sequence[str]) -> Iterator[dict[str, Any]]:
    names = name_columns(file.schema_arrow.names, all_paths)
    # Python's times have no nanoseconds.
    types = [pa.timestamp("us", each.tz) if pa.types.is_timestamp(each) else each for each in file.schema_arrow.types]
    schema = pa.schema(zip(names, types, strict=True))
    binary_names = [column.name for column in schema if "binary" in str(column.type)]
    for batch in file.iter_batches(batch_size=512):
        for row in batch.rename_columns(names).cast(schema, safe=False).to_pylist(maps_as_pydicts="lossy"):
            for name in binary_names:
                row[name] = _as_text(row[name], is_id=name == all_paths[0])
            yield row


def _as_text(value: Any, *, is_id: bool = False) -> Any:
    """Some writers do not mark their strings as text. Bytes that are none, such as a UUID's, stay as they are."""
    if isinstance(value, dict):
        return {_as_text(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    if not isinstance(value, bytes):
        return value
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return value
    return value if is_id and not text.isprintable() else text
