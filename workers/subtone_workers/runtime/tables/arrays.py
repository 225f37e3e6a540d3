"""Builds Arrow arrays from Python values by their buffers, since `pa.array` imports pandas if it is installed."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, compress, count, repeat
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def array_of(values: Sequence[Any], array_type: pa.DataType) -> pa.Array:
    """None and UNSET are null among strings, lists and maps, and None among floats."""
    if pa.types.is_string(array_type):
        return _strings(values)
    if pa.types.is_float64(array_type):
        numbers = np.array(values, np.float64)
        return from_numpy(numbers, is_valid=~np.isnan(numbers))
    if pa.types.is_int64(array_type):
        return from_numpy(np.array(values, np.int64))
    if pa.types.is_struct(array_type):
        children = [array_of(list(map(attrgetter(field.name), values)), field.type) for field in array_type]
        return pa.StructArray.from_arrays(children, fields=list(array_type))
    if pa.types.is_map(array_type):
        return _maps(values, array_type)
    return _lists(values, array_type)


def from_numpy(numbers: NDArray[Any], is_valid: Mask | None = None) -> pa.Array:
    buffers = [_bitmap(is_valid), pa.py_buffer(numbers)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def _strings(values: Sequence[Any]) -> pa.Array:
    """Encode each distinct string once. There are few: labels, versions and reasons."""
    code_by_value: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_by_value.__getitem__, values), np.int32, len(values))
    distinct = list(code_by_value)
    is_valid = _are_of_type(distinct, str)
    encoded = [text.encode() for text in compress(distinct, is_valid.tolist())]
    buffers = [_bitmap(is_valid), _offsets(encoded, is_valid), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(distinct), buffers).take(from_numpy(codes))


def _lists(values: Sequence[Any], list_type: pa.ListType) -> pa.Array:
    is_valid = _are_of_type(values, (list, tuple))
    lists = list(compress(values, is_valid.tolist()))
    items = array_of(list(chain.from_iterable(lists)), list_type.value_type)
    buffers = [_bitmap(is_valid), _offsets(lists, is_valid)]
    return pa.Array.from_buffers(list_type, len(values), buffers, children=[items])


def _maps(values: Sequence[Any], map_type: pa.MapType) -> pa.Array:
    is_valid = _are_of_type(values, dict)
    maps = list(compress(values, is_valid.tolist()))
    keys = array_of(list(chain.from_iterable(maps)), map_type.key_type)
    items = array_of(list(chain.from_iterable(map(dict.values, maps))), map_type.item_type)
    entries = pa.StructArray.from_arrays([keys, items], fields=[map_type.key_field, map_type.item_field])
    buffers = [_bitmap(is_valid), _offsets(maps, is_valid)]
    return pa.Array.from_buffers(map_type, len(values), buffers, children=[entries])


def _are_of_type(values: Sequence[Any], wanted: type | tuple[type, ...]) -> Mask:
    return np.fromiter(map(isinstance, values, repeat(wanted)), np.bool_, len(values))


def _bitmap(is_valid: Mask | None) -> pa.Buffer | None:
    if is_valid is None:
        return None
    return pa.py_buffer(np.packbits(is_valid, bitorder="little"))


def _offsets(valid_values: Sequence[Any], is_valid: Mask) -> pa.Buffer:
    lengths = np.zeros(len(is_valid) + 1, np.int32)
    lengths[1:][is_valid] = np.fromiter(map(len, valid_values), np.int32, len(valid_values))
    return pa.py_buffer(lengths.cumsum(dtype=np.int32))
