"""Picks the source for whatever a caller gives as a table."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from subtone_workers.core.decoding.column_decoder import Column
from subtone_workers.core.decoding.plain_texts import is_data_frame
from subtone_workers.runtime.tables.arrow_sources import ArrowBatch, ArrowSeries, ArrowTable, PolarsSeries, PolarsTable
from subtone_workers.runtime.tables.pandas_sources import PandasSeries, PandasTable
from subtone_workers.runtime.tables.source import SeriesSource, Source


class ListSource(SeriesSource):
    def __init__(self, values: Iterable[Any]) -> None:
        self._values = list(values)
        self.row_count = len(self._values)

    def values(self, rows: slice) -> Column:
        return self._values[rows]

    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        return results


def source_of(table: Any) -> Source:
    # A caller who holds a library's table has imported that library.
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        return PandasTable(table, pandas)
    if pandas and isinstance(table, pandas.Series):
        return PandasSeries(table, pandas)

    polars = sys.modules.get("polars")
    if polars and isinstance(table, polars.DataFrame):
        return PolarsTable(table, polars)
    if polars and isinstance(table, polars.Series):
        return PolarsSeries(table, polars)
    if polars and isinstance(table, polars.LazyFrame):
        raise TypeError("label_table takes no LazyFrame; collect it first")

    if isinstance(table, pa.Table):
        return ArrowTable(table)
    if isinstance(table, pa.RecordBatch):
        return ArrowBatch(table)
    if hasattr(table, "__arrow_c_stream__"):
        return _table_or_series(pa.chunked_array(table))
    if hasattr(table, "__arrow_c_array__"):
        return _table_or_series(pa.chunked_array([pa.array(table)]))

    if isinstance(table, Mapping | str | bytes) or not isinstance(table, Iterable) or is_data_frame(table):
        raise TypeError(
            f"label_table takes a table or a column of pandas, Polars or Arrow, or a list, not a {type(table).__name__}"
        )
    return ListSource(table)


def _table_or_series(column: pa.ChunkedArray) -> Source:
    """Arrow passes a table between libraries as a column of structs."""
    if not pa.types.is_struct(column.type):
        return ArrowSeries(column)
    return ArrowTable(pa.Table.from_arrays(column.flatten(), names=[field.name for field in column.type]))
