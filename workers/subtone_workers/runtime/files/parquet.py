"""Reads Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.core.decoding.column_decoder import Cells
from subtone_workers.core.decoding.paths import RecordPaths
from subtone_workers.runtime.files.arrow_values import add_column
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


def _read_rows(file: pq.ParquetFile, paths: RecordPaths) -> Iterator[dict[str, Any] | BadRecordError]:
    names = name_columns(file.schema_arrow.names, paths)
    for batch in file.iter_batches(batch_size=_ROWS_PER_BATCH):
        cells = Cells(batch.num_rows)
        for name, column in zip(names, batch.columns, strict=True):
            add_column(cells, name, column, is_id=name == paths.id)
        yield from map(cells.record, range(cells.row_count))
