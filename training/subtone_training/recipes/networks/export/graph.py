"""Builds an ONNX graph node by node."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, checker, helper, numpy_helper

Value = str | NDArray[Any]
"""A node's input: the name of an earlier output or of the graph's input, or a constant."""

OPSET = 17
_IR_VERSION = 8
_INPUT_SHAPES = {"ids": ["texts", "words"], "lengths": ["texts"], "terms": ["texts", "terms"]}


class Graph:
    """Collects nodes and constants, and names them by their position after `prefix`."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Value, outputs: list[str] | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its last output."""
        outputs = outputs or [self.next_name()]
        input_names = [self._name_of(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, input_names, outputs, **attributes))
        return outputs[-1]

    def cast(self, value: Value, element_type: int) -> str:
        return self.add("Cast", value, to=element_type)

    def next_name(self) -> str:
        return f"{self._prefix}value{len(self.nodes)}"

    def serialize(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> bytes:
        graph = helper.make_graph(self.nodes, "subtone", inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION)
        checker.check_model(model)
        return bytes(model.SerializeToString())

    def _name_of(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name = f"{self._prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name


def int64s(*numbers: int) -> NDArray[np.int64]:
    """Return the numbers in the form that operators take axes and shapes in."""
    return np.array(numbers, np.int64)


def declare_input(name: str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.INT32, _INPUT_SHAPES[name])
