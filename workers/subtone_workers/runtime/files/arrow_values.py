"""Turns Arrow's columns into Python values. It serves Parquet files and tables in memory."""

from typing import Any

import pyarrow as pa

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.decoding.column_decoder import Cells, Column

ArrowColumn = Any
"""An `Array` or a `ChunkedArray`."""
CONVERSION_ERRORS = (OverflowError, ValueError)


def add_column(cells: Cells, name: str, column: ArrowColumn, *, is_id: bool, keeps_zones: bool = True) -> None:
    """Add a column's values. Without `keeps_zones`, times are in UTC and name no zone."""
    column = column.cast(_readable_type(column.type, keeps_zones), safe=False)
    try:
        values = python_values(column)
    except CONVERSION_ERRORS:
        values = values_or_errors(column, f"`{name}`")
        _move_errors(values, cells)
    if "binary" in str(column.type):
        values = [_decode_bytes(value, is_id=is_id) for value in values]
    cells.columns[name] = values


def python_values(column: ArrowColumn) -> Column:
    # Asking for dicts makes pyarrow several times slower, also where there is no map.
    maps_as_dicts = "lossy" if "map<" in str(column.type) else None
    values: Column = column.to_pylist(maps_as_pydicts=maps_as_dicts)
    return values


def values_or_errors(column: ArrowColumn, subject: str) -> Column:
    """Convert one value at a time, so that a bad one costs only its row."""
    values = []
    for scalar in column:
        try:
            values.append(scalar.as_py(maps_as_pydicts="lossy"))
        except UnicodeDecodeError:
            values.append(BadRecordError("not_utf8", f"{subject} is not UTF-8"))
        except CONVERSION_ERRORS:
            values.append(BadRecordError("bad_value", f"{subject} holds a value out of range, such as the year 10000"))
    return values


def _move_errors(values: Column, cells: Cells) -> None:
    for row, value in enumerate(values):
        if isinstance(value, BadRecordError):
            cells.errors[row] = value
            values[row] = None


def _readable_type(column_type: pa.DataType, keeps_zones: bool) -> pa.DataType:
    """Round every time, also a nested one, to what Python's can hold."""

    def readable_field(field: pa.Field) -> pa.Field:
        return field.with_type(_readable_type(field.type, keeps_zones))

    if pa.types.is_timestamp(column_type):
        return pa.timestamp("us", column_type.tz if keeps_zones else None)
    if pa.types.is_time64(column_type):
        return pa.time64("us")
    if column_type == pa.duration("ns"):
        return pa.duration("us")
    if pa.types.is_struct(column_type):
        return pa.struct(map(readable_field, column_type))
    if pa.types.is_map(column_type):
        return pa.map_(column_type.key_field, readable_field(column_type.item_field))
    if pa.types.is_list(column_type):
        return pa.list_(readable_field(column_type.value_field))
    if pa.types.is_large_list(column_type):
        return pa.large_list(readable_field(column_type.value_field))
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
