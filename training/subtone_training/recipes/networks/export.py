"""Writes a model as an ONNX graph.

The graph is built node by node. PyTorch's exporter unrolls or pads an LSTM, where ONNX's own operator takes lengths.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, checker, helper, numpy_helper
from torch import Tensor, nn

from subtone_training.data.terms import TERMS, LinearPath
from subtone_training.recipes.networks.classifier import Classifier
from subtone_training.recipes.workbench import Servable

_OPSET, _IR_VERSION = 17, 8
# The linear path adds whole numbers, so a text's sum cannot depend on its padding. All terms together fit 32 bits.
_LARGEST_WEIGHT = 4000
_LARGEST_SQUARE = 2047


class Graph:
    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], outputs: list[str] | None = None, **options: Any) -> str:
        outputs = outputs or [self.new_name()]
        self.nodes.append(helper.make_node(operator, [self._name(each) for each in inputs], outputs, **options))
        return outputs[-1]

    def new_name(self) -> str:
        return f"{self._prefix}value{len(self.nodes)}"

    def _name(self, value: str | NDArray[Any]) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(value, f"{self._prefix}constant{len(self.constants)}"))
        return self.constants[-1].name


def _array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().cpu().float().numpy()


def _whole(*numbers: int) -> NDArray[np.int64]:
    return np.array(numbers, np.int64)


def _gates(layer: nn.LSTM, name: str) -> NDArray[np.float32]:
    """Stack both directions, and reorder PyTorch's gates (input, forget, cell, output) as ONNX has them."""
    directions = [
        getattr(layer, f"{name}_l0{suffix}").chunk(4) for suffix in ("", "_reverse")[: 1 + layer.bidirectional]
    ]
    return _array(torch.stack([torch.cat([gates[index] for index in (0, 3, 1, 2)]) for gates in directions]))


def _add_network(graph: Graph, network: Classifier) -> str:
    stack = network.stack
    every_id = torch.arange(len(stack.embedding.weight), device=stack.embedding.weight.device)
    table = graph.add("Cast", _array(stack.embedding(every_id)).astype(np.float16), to=TensorProto.FLOAT)
    stride, spare = stack.stride, np.array(stack.stride - 1, np.int32)
    filling = graph.add("Mod", graph.add("Neg", graph.add("Shape", "ids", start=1)), _whole(stride))
    ids = graph.add("Pad", "ids", graph.add("Concat", _whole(0, 0, 0), filling, axis=0))
    by_step = graph.add("Transpose", graph.add("Reshape", ids, _whole(0, -1, stride)), perm=[1, 0, 2])
    outputs = graph.add("Reshape", graph.add("Gather", table, by_step), _whole(0, 0, -1))
    steps = graph.add("Div", graph.add("Add", "lengths", spare), np.array(stride, np.int32))
    for layer in stack.layers:
        needs_outputs = layer is not stack.layers[-1] or network.pooling == "concat"
        each_word = f"{graph.new_name()}_each_word" if needs_outputs else ""
        biases = np.hstack([_gates(layer, "bias_ih"), _gates(layer, "bias_hh")])
        final = graph.add(
            "LSTM",
            *(outputs, _gates(layer, "weight_ih"), _gates(layer, "weight_hh"), biases, steps),
            outputs=[each_word, graph.new_name()],
            hidden_size=layer.hidden_size,
            direction="bidirectional" if layer.bidirectional else "forward",
        )
        if needs_outputs:
            outputs = graph.add("Reshape", graph.add("Transpose", each_word, perm=[0, 2, 1, 3]), _whole(0, 0, -1))
    pooled = graph.add("Reshape", graph.add("Transpose", final, perm=[1, 0, 2]), _whole(0, -1))
    if network.pooling == "concat":
        pooled = graph.add("Concat", pooled, *_add_max_and_mean(graph, outputs, steps), axis=1)
    return _add_head(graph, pooled, network.head)


def _add_max_and_mean(graph: Graph, outputs: str, steps: str) -> tuple[str, str]:
    lengths = graph.add("Unsqueeze", graph.add("Cast", steps, to=TensorProto.FLOAT), _whole(1))
    count = graph.add("Cast", graph.add("Gather", graph.add("Shape", outputs), np.array(0)), to=TensorProto.FLOAT)
    positions = graph.add("Range", np.array(0, np.float32), count, np.array(1, np.float32))
    inside = graph.add("Less", graph.add("Unsqueeze", positions, _whole(1, 2)), lengths)
    largest = graph.add(
        "ReduceMax", graph.add("Where", inside, outputs, np.array(-1, np.float32)), axes=[0], keepdims=0
    )
    return largest, graph.add("Div", graph.add("ReduceSum", outputs, _whole(0), keepdims=0), lengths)


def _add_head(graph: Graph, value: str, head: nn.Sequential) -> str:
    for layer in head:
        if isinstance(layer, nn.Linear):
            value = graph.add("Gemm", value, _array(layer.weight.T), _array(layer.bias))
        elif isinstance(layer, nn.BatchNorm1d):
            assert layer.running_mean is not None and layer.running_var is not None
            statistics = map(_array, (layer.weight, layer.bias, layer.running_mean, layer.running_var))
            value = graph.add("BatchNormalization", value, *statistics, epsilon=layer.eps)
        elif isinstance(layer, nn.ReLU):
            value = graph.add("Relu", value)
        elif not isinstance(layer, nn.Dropout):
            raise TypeError(f"{type(layer).__name__} cannot be exported")
    return value


def _add_look_up(graph: Graph, table: str | NDArray[Any], rows: int) -> str:
    """Return what each row of the table holds for `terms`. GatherElements is several times as fast as Gather."""
    terms = graph.add("Reshape", "terms", _whole(1, -1))
    found = graph.add(
        "GatherElements", table, graph.add("Expand", terms, _whole(rows, 1)) if rows > 1 else terms, axis=1
    )
    return graph.add("Reshape", found, graph.add("Concat", _whole(rows), graph.add("Shape", "terms"), axis=0))


def _add_packed_sums(graph: Graph, low: NDArray[np.int16], high: NDArray[np.int16]) -> list[str]:
    """Add up two rows with one look-up. A double holds both as whole numbers, and no sum of `low` can carry over."""
    base = np.array(TERMS * (_LARGEST_SQUARE + 1), np.float64)
    lows, highs = (graph.add("Cast", row[None], to=TensorProto.DOUBLE) for row in (low, high))
    packed = graph.add("Add", lows, graph.add("Mul", highs, base))
    both = graph.add("ReduceSum", _add_look_up(graph, packed, 1), _whole(2), keepdims=0)
    high_sum = graph.add("Floor", graph.add("Div", both, base))
    return [graph.add("Sub", both, graph.add("Mul", high_sum, base)), high_sum]


def add_linear_path(graph: Graph, linear: LinearPath, topic: NDArray[np.float64] | None) -> tuple[str, str]:
    idf, labels = linear.features.idf.astype(np.float64), len(linear.bias)
    # Look-ups are most of the cost, so the first label's weights, which are minus the sum of the others, are left out.
    rows = np.vstack([idf**2, idf * linear.weights.T[1:], *([] if topic is None else [idf * topic])])
    largest = np.array([[_LARGEST_SQUARE], *[[_LARGEST_WEIGHT]] * (len(rows) - 1)])
    units = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / largest
    table = np.zeros((len(rows), TERMS), np.int16)
    table[:, linear.features.columns] = np.rint(rows / units)
    sums = _add_packed_sums(graph, table[0], table[1])
    if len(table) > 2:
        others = graph.add(
            "ReduceSum",
            graph.add("Cast", _add_look_up(graph, table[2:], len(table) - 2), to=TensorProto.INT32),
            _whole(2),
            keepdims=0,
        )
        sums.append(graph.add("Cast", others, to=TensorProto.DOUBLE))
    totals = graph.add("Mul", graph.add("Concat", *sums, axis=0), units)
    totals = graph.add("Transpose", graph.add("Cast", totals, to=TensorProto.FLOAT))

    def columns(start: int, end: int) -> str:
        return graph.add("Slice", totals, _whole(start), _whole(end), _whole(1))

    norm = graph.add("Sqrt", graph.add("Max", columns(0, 1), np.array(1e-9, np.float32)))
    others = graph.add("Div", columns(1, labels), norm)
    votes = graph.add("Concat", graph.add("Neg", graph.add("ReduceSum", others, _whole(1))), others, axis=1)
    topic_score = "" if topic is None else graph.add("Div", columns(labels, labels + 1), norm)
    return graph.add("Add", votes, linear.bias.astype(np.float32)), topic_score


def export(model: Servable, topic: NDArray[np.float64] | None = None) -> bytes:
    """Return a graph from `ids` and their `lengths`, or `terms`, or all three, to `logits` and a `topic` score."""
    graph, logits, topic_score = Graph(), [], None
    inputs: dict[str, list[str]] = {}
    if model.network:
        inputs |= {"ids": ["texts", "words"], "lengths": ["texts"]}
        logits.append(_add_network(graph, model.network.eval()))
    if model.linear:
        inputs |= {"terms": ["texts", "terms"]}
        linear_logits, topic_score = add_linear_path(graph, model.linear, topic)
        logits.append(linear_logits)
    graph.add("Sum", *logits, outputs=["logits"])
    return _finish(graph, inputs, topic_score)


def export_sum(weights: NDArray[np.float64]) -> bytes:
    """Return a graph whose first logit is the sum of the weights of `terms`, and whose second is zero."""
    graph, unit = Graph(), np.float32(1e-4)
    found = graph.add("Gather", np.rint(weights / unit).astype(np.int32), "terms")
    total = graph.add("Cast", graph.add("ReduceSum", found, _whole(1)), to=TensorProto.FLOAT)
    graph.add("Mul", total, np.array([unit, 0], np.float32), outputs=["logits"])
    return _finish(graph, {"terms": ["texts", "terms"]}, None)


def _finish(graph: Graph, inputs: dict[str, list[str]], topic_score: str | None) -> bytes:
    topic_score = topic_score or graph.add("Mul", "logits", np.array(0, np.float32))
    graph.add("ReduceMax", topic_score, axes=[1], keepdims=0, outputs=["topic"])
    outputs = {"logits": ["texts", "labels"], "topic": ["texts"]}
    proto = helper.make_graph(
        graph.nodes,
        "subtone",
        [helper.make_tensor_value_info(name, TensorProto.INT32, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in outputs.items()],
        graph.constants,
    )
    exported = helper.make_model(proto, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    checker.check_model(exported)
    return bytes(exported.SerializeToString())
