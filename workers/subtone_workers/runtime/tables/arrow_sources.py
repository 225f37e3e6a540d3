"""Reads Arrow's tables and arrays, and through the PyCapsule interface those of Polars and any other library."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import pyarrow as pa

from subtone_workers.core.decoding.column_decoder import Cells, Column
from subtone_workers.runtime.files.arrow_values import (
    CONVERSION_ERRORS,
    ArrowColumn,
    add_column,
    python_values,
    values_or_errors,
)
from subtone_workers.runtime.tables.source import SeriesSource, TableSource

_LONG_INTEGERS = ("Int128", "UInt128")
"""Types of Polars that Arrow lacks, and for which it would refuse the whole frame."""


class ArrowTable(TableSource):
    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self.names = table.column_names
        self.row_count = table.num_rows

    def keepable_names(self) -> list[Any]:
        return self.names

    def may_hold_text(self, position: int) -> bool:
        return type_may_hold_text(self._table.field(position).type)

    def read(self, position: int, rows: slice, cells: Cells, name: str, *, is_id: bool) -> None:
        # For a time with a zone, pyarrow would import pandas.
        add_column(cells, name, self._table.column(position)[rows], is_id=is_id, keeps_zones=False)

    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        for position, name in enumerate(keep):
            results = results.add_column(position, self._table.field(name), self._table.column(name))
        return results


class ArrowBatch(ArrowTable):
    def __init__(self, batch: pa.RecordBatch) -> None:
        super().__init__(pa.Table.from_batches([batch]))
        self._batch = batch

    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        batch = pa.RecordBatch.from_arrays(list(map(_in_one_piece, results.columns)), schema=results.schema)
        for position, name in enumerate(keep):
            batch = batch.add_column(position, self._batch.field(name), self._batch.column(name))
        return batch


class PolarsTable(ArrowTable):
    def __init__(self, frame: Any, polars: ModuleType) -> None:
        as_text = {name: polars.String for name, dtype in frame.schema.items() if str(dtype) in _LONG_INTEGERS}
        readable = frame.cast(as_text)
        super().__init__(pa.RecordBatchReader.from_stream(readable).read_all())
        self._frame = frame
        self._polars = polars

    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        kept_columns = [self._frame.get_column(name) for name in keep]
        return self._polars.DataFrame([*kept_columns, *self._polars.from_arrow(results)])


class ArrowSeries(SeriesSource):
    def __init__(self, column: ArrowColumn) -> None:
        self._column = column
        self.row_count = len(column)

    def values(self, rows: slice) -> Column:
        return series_values(self._column[rows])

    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        return results


class PolarsSeries(ArrowSeries):
    def __init__(self, series: Any, polars: ModuleType) -> None:
        super().__init__(pa.chunked_array(series))
        self._polars = polars

    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        return self._polars.from_arrow(results)


def series_values(column: ArrowColumn) -> Column:
    """Bytes stay as they are, since they are a record's JSON."""
    try:
        return python_values(column)
    except CONVERSION_ERRORS:
        return values_or_errors(column, "the row")


def type_may_hold_text(column_type: pa.DataType) -> bool:
    """The name of a nested type lists the types inside it."""
    if isinstance(column_type, pa.BaseExtensionType):
        return True
    return "string" in str(column_type) or "binary" in str(column_type)


def _in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    return pa.concat_arrays(column.chunks)
