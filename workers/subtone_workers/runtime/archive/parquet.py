"""Encodes and reads one Parquet file of the archive.

Text can be hundreds of times its compressed size, so only a row group of it is held at a time.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.archive.tables import ADDED_COLUMNS, ARCHIVE_FORMAT, FORMAT_KEY
from subtone_workers.runtime.storage import Folder

_ROWS_PER_GROUP = 8192
_BYTES_PER_GROUP = 16 * 2**20
_ROWS_PER_READ = 1024
_REPEATING = [
    "outlet",
    "task",
    "label",
    "abstained",
    "model",
    "origin",
    "labeled_at",
    "published_at",
    "topic_id",
    "tier",
    "by",
]
# Other statistics would copy text into the footer, and nothing here reads them.
_WRITER_OPTIONS = {"compression": "zstd", "use_dictionary": _REPEATING, "write_statistics": ["timestamp"]}


def encode(schema: pa.Schema, parts: Iterable[pa.Table]) -> pa.Buffer:
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(buffer, schema, **_WRITER_OPTIONS) as writer:
        for rows in _row_groups(parts):
            writer.write_table(rows, _ROWS_PER_GROUP)
    return buffer.getvalue()


def read_columns(folder: Folder, name: str, columns: pa.Schema) -> pa.Table:
    with _open(folder, name) as file:
        rows = file.read(columns.names)
    return _upgraded(rows, columns)


def read_rows(folder: Folder, name: str, schema: pa.Schema, row_numbers: pa.ChunkedArray) -> Iterator[pa.Table]:
    """Yield these rows with all their columns, in batches."""
    with _open(folder, name) as file:
        is_wanted = np.zeros(file.metadata.num_rows, bool)
        is_wanted[row_numbers.to_numpy()] = True
        start = 0
        for batch in _batches(file):
            wanted_rows = batch.filter(is_wanted[start : start + len(batch)])
            start += len(batch)
            # With `pa.table`, keeping one column would keep them all.
            yield _upgraded(pa.Table.from_batches([wanted_rows]), schema)


@contextmanager
def _open(folder: Folder, name: str) -> Iterator[pq.ParquetFile]:
    """Raise `FileNotFoundError` if the file goes at any point. On S3, an open file does not outlive its name."""
    try:
        with pq.ParquetFile(folder.filesystem.open_input_file(folder.path(name))) as file:
            _check_format(name, file)
            yield file
    except (OSError, pa.ArrowInvalid) as error:
        if not folder.has(name):
            raise FileNotFoundError(name) from None
        if isinstance(error, OSError):
            raise
        raise SubtoneError(f"the archive's file {name} is damaged: {error}") from None


def _check_format(name: str, file: pq.ParquetFile) -> None:
    metadata = file.schema_arrow.metadata or {}
    file_format = metadata.get(FORMAT_KEY.encode(), b"none").decode()
    if file_format.isdecimal() and 1 <= int(file_format) <= ARCHIVE_FORMAT:
        return
    raise SubtoneError(
        f"the archive's file {name} has format {file_format}, and this Subtone reads up to {ARCHIVE_FORMAT}"
    )


def _upgraded(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return rows of any format with the columns of the current one, in their order."""
    for name in ADDED_COLUMNS:
        if name in schema.names and name not in rows.column_names:
            rows = rows.append_column(name, pa.nulls(len(rows), schema.field(name).type))
    return rows.select(schema.names).replace_schema_metadata(schema.metadata)


def _row_groups(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    group = []
    row_count = 0
    byte_count = 0
    for part in parts:
        group.append(part)
        row_count += len(part)
        byte_count += part.nbytes
        if row_count >= _ROWS_PER_GROUP or byte_count >= _BYTES_PER_GROUP:
            yield pa.concat_tables(group)
            group = []
            row_count = 0
            byte_count = 0
    if group:
        yield pa.concat_tables(group)


def _batches(file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """No batch spans row groups, whose size in bytes is bounded."""
    for group_number in range(file.num_row_groups):
        yield from file.iter_batches(_ROWS_PER_READ, row_groups=[group_number])
