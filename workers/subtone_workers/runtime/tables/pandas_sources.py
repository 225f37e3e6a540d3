"""Reads pandas' frames and series. They do not go through Arrow, which refuses a column of mixed values."""

from collections.abc import Sequence
from types import ModuleType, NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from subtone_workers.core.decoding.column_decoder import Cells, Column
from subtone_workers.runtime.files.arrow_values import add_column
from subtone_workers.runtime.tables.arrow_sources import series_values, type_may_hold_text
from subtone_workers.runtime.tables.source import SeriesSource, TableSource

_NUMBER_AND_TIME_KINDS = "biufcmM"


class PandasTable(TableSource):
    """A named level of the index counts as a column, as it does in the frame's Parquet file."""

    def __init__(self, frame: Any, pandas: ModuleType) -> None:
        self._frame = frame
        self._pandas = pandas
        self.row_count = len(frame)
        self.names = list(map(str, frame.columns))
        self._columns = [column.array for _, column in frame.items()]
        for level, name in enumerate(frame.index.names):
            if name is not None and str(name) not in self.names:
                self.names.append(str(name))
                self._columns.append(frame.index.get_level_values(level).array)

    def keepable_names(self) -> list[Any]:
        return list(self._frame.columns)

    def may_hold_text(self, position: int) -> bool:
        dtype = self._columns[position].dtype
        if isinstance(dtype, self._pandas.ArrowDtype):
            return type_may_hold_text(dtype.pyarrow_dtype)
        return dtype.kind not in _NUMBER_AND_TIME_KINDS

    def read(self, position: int, rows: slice, cells: Cells, name: str, *, is_id: bool) -> None:
        column = self._columns[position][rows]
        if isinstance(column.dtype, self._pandas.ArrowDtype):
            add_column(cells, name, pa.array(column), is_id=is_id)
        else:
            cells.columns[name] = _python_values(column, self._pandas)

    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        frame = _to_frame(results, self._frame.index, self._pandas)
        for position, name in enumerate(keep):
            frame.insert(position, name, self._frame[name])
        return frame


class PandasSeries(SeriesSource):
    def __init__(self, series: Any, pandas: ModuleType) -> None:
        self._series = series
        self._pandas = pandas
        self.row_count = len(series)

    def values(self, rows: slice) -> Column:
        column = self._series.array[rows]
        if isinstance(column.dtype, self._pandas.ArrowDtype):
            return series_values(pa.array(column))
        return _python_values(column, self._pandas)

    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        return _to_frame(results, self._series.index, self._pandas)


def _python_values(column: Any, pandas: ModuleType) -> Column:
    objects = np.array(column.astype(object), object)
    objects[np.asarray(column.isna())] = None
    values: Column = objects.tolist()
    if set(map(type, values)) <= {str, int, float, NoneType}:
        return values
    return [_as_in_json(value, pandas) for value in values]


def _as_in_json(value: Any, pandas: ModuleType) -> Any:
    """A frame that was read from Parquet holds its lists as NumPy arrays, and any cell may hold NA or NaT."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _as_in_json(item, pandas) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_in_json(item, pandas) for item in value]
    if value is pandas.NA or value is pandas.NaT:
        return None
    return value


def _to_frame(results: pa.Table, index: Any, pandas: ModuleType) -> Any:
    frame = results.to_pandas(maps_as_pydicts="strict")
    for field in results.schema:
        if pa.types.is_list(field.type):
            # pyarrow would give NumPy arrays, which cannot be compared with a list or tested for truth.
            frame[field.name] = pandas.Series(results.column(field.name).to_pylist(), dtype=object)
    frame.index = index
    return frame
