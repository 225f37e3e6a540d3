"""The linear path as ONNX nodes.

It looks each term up in a table and adds up what it finds. The table has a column per term, and these rows: the
squared IDF, for the text's norm; a weight for each label but the first; and the topic gate's weight, if there is one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from subtone_training.data.terms import TERMS, LinearPath
from subtone_training.recipes.networks.export.graph import Graph, Value, int64s

# The table holds whole numbers, so a text's sum cannot depend on its padding. All terms together fit 32 bits.
_LARGEST_WEIGHT = 4000
_LARGEST_SQUARE = 2047


class LinearOutputs(NamedTuple):
    logits: str
    topic_score: str | None


class _QuantizedTable(NamedTuple):
    rows: NDArray[np.int16]
    scales: NDArray[np.float64]
    """What one unit of each row stands for."""


def add_linear_path(graph: Graph, linear: LinearPath, topic: NDArray[np.float64] | None) -> LinearOutputs:
    """Add the nodes from `terms` to the path's logits, and with `topic` weights to a topic score."""
    label_count = len(linear.bias)
    sums = _add_row_sums(graph, _quantize(linear, topic))

    def sums_of_rows(start: int, end: int) -> str:
        return graph.add("Slice", sums, int64s(start), int64s(end), int64s(1))

    squared_norm = graph.add("Max", sums_of_rows(0, 1), np.array(1e-9, np.float32))
    norm = graph.add("Sqrt", squared_norm)
    other_labels = graph.add("Div", sums_of_rows(1, label_count), norm)
    sum_of_others = graph.add("ReduceSum", other_labels, int64s(1))
    first_label = graph.add("Neg", sum_of_others)
    all_labels = graph.add("Concat", first_label, other_labels, axis=1)

    topic_score = None
    if topic is not None:
        topic_score = graph.add("Div", sums_of_rows(label_count, label_count + 1), norm)
    logits = graph.add("Add", all_labels, linear.bias.astype(np.float32))
    return LinearOutputs(logits, topic_score)


def _quantize(linear: LinearPath, topic: NDArray[np.float64] | None) -> _QuantizedTable:
    idf = linear.features.idf.astype(np.float64)
    # Look-ups are most of the cost, so the first label's weights, which are minus the sum of the others, are left out.
    exact = np.vstack([idf**2, idf * linear.weights.T[1:]])
    if topic is not None:
        exact = np.vstack([exact, idf * topic])

    limits = np.full((len(exact), 1), _LARGEST_WEIGHT)
    limits[0] = _LARGEST_SQUARE
    largest_values = np.abs(exact).max(axis=1, keepdims=True)
    scales = np.maximum(largest_values, 1e-12) / limits
    rows = np.zeros((len(exact), TERMS), np.int16)
    rows[:, linear.features.columns] = np.rint(exact / scales)
    return _QuantizedTable(rows, scales)


def _add_row_sums(graph: Graph, table: _QuantizedTable) -> str:
    """Return the sum of each row of the table over each text's terms, of shape (texts, rows)."""
    whole_sums = _add_packed_sums(graph, low_row=table.rows[0], high_row=table.rows[1])
    other_rows = table.rows[2:]
    if len(other_rows):
        entries = _add_look_up(graph, other_rows, len(other_rows))
        entries = graph.cast(entries, TensorProto.INT32)
        other_sums = graph.add("ReduceSum", entries, int64s(2), keepdims=0)
        whole_sums.append(graph.cast(other_sums, TensorProto.DOUBLE))

    sums = graph.add("Concat", *whole_sums, axis=0)
    sums = graph.add("Mul", sums, table.scales)
    sums = graph.cast(sums, TensorProto.FLOAT)
    return graph.add("Transpose", sums)


def _add_packed_sums(graph: Graph, low_row: NDArray[np.int16], high_row: NDArray[np.int16]) -> list[str]:
    """Add up two rows with one look-up. A double holds both as whole numbers, and no low sum can carry over."""
    base = np.array(TERMS * (_LARGEST_SQUARE + 1), np.float64)
    low = graph.cast(low_row[None], TensorProto.DOUBLE)
    high = graph.cast(high_row[None], TensorProto.DOUBLE)
    shifted_high = graph.add("Mul", high, base)
    packed_row = graph.add("Add", low, shifted_high)

    entries = _add_look_up(graph, packed_row, row_count=1)
    packed_sum = graph.add("ReduceSum", entries, int64s(2), keepdims=0)

    quotient = graph.add("Div", packed_sum, base)
    high_sum = graph.add("Floor", quotient)
    shifted_high_sum = graph.add("Mul", high_sum, base)
    low_sum = graph.add("Sub", packed_sum, shifted_high_sum)
    return [low_sum, high_sum]


def _add_look_up(graph: Graph, table: Value, row_count: int) -> str:
    """Return what each row of the table holds for `terms`, of shape (rows, texts, terms)."""
    indices = graph.add("Reshape", "terms", int64s(1, -1))
    if row_count > 1:
        indices = graph.add("Expand", indices, int64s(row_count, 1))
    # GatherElements is several times as fast as Gather.
    entries = graph.add("GatherElements", table, indices, axis=1)
    terms_shape = graph.add("Shape", "terms")
    shape = graph.add("Concat", int64s(row_count), terms_shape, axis=0)
    return graph.add("Reshape", entries, shape)
