"""Adds a linear path to a finished graph, whatever trained it."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from subtone_training.data.terms import TERMS, LinearPath, TfIdf
from subtone_training.recipes.networks.export.graph import Graph, declare_input
from subtone_training.recipes.networks.export.linear_path import add_linear_path

TermWeights = NDArray[np.float32]
"""A row for every term and a column per label. A text's logits gain its terms' sum over the root of their count."""

_PREFIX = "adjustment/"
_BASE_LOGITS = f"{_PREFIX}base_logits"
_EXACT_TERMS = f"{_PREFIX}terms"
_EXACT_WEIGHTS = f"{_PREFIX}weights"


def adjustment_in(content: bytes) -> TermWeights | None:
    """Return the weights that `with_adjustment` put in the graph, if it has any."""
    graph = onnx.load_from_string(content).graph
    constants = {constant.name: constant for constant in graph.initializer}
    if _EXACT_WEIGHTS not in constants:
        return None
    terms = numpy_helper.to_array(constants[_EXACT_TERMS])
    stored_weights = numpy_helper.to_array(constants[_EXACT_WEIGHTS])
    weights = np.zeros((TERMS, stored_weights.shape[1]), np.float32)
    weights[terms] = stored_weights
    return weights


def with_adjustment(content: bytes, weights: TermWeights) -> bytes:
    """Replace the graph's adjustment, so that it costs the same after any number of rebuilds."""
    model = onnx.load_from_string(content)
    base = model.graph
    base_nodes = [node for node in base.node if not node.name.startswith(_PREFIX)]
    base_constants = [constant for constant in base.initializer if not constant.name.startswith(_PREFIX)]
    for node in base_nodes:
        _rename_value(node, "logits", _BASE_LOGITS)

    inputs = list(base.input)
    if not any(declared.name == "terms" for declared in inputs):
        inputs.append(declare_input("terms"))

    adjustment = _adjustment_graph(weights)
    nodes = base_nodes + adjustment.nodes
    constants = base_constants + adjustment.constants
    model.graph.CopyFrom(helper.make_graph(nodes, base.name, inputs, base.output, constants))
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _rename_value(node: NodeProto, old_name: str, new_name: str) -> None:
    for names in (node.input, node.output):
        for position, name in enumerate(names):
            if name == old_name:
                names[position] = new_name


def _adjustment_graph(weights: TermWeights) -> Graph:
    """Return the nodes from the base's logits and `terms` to the final logits."""
    # Term 0 is padding.
    every_term = TfIdf(columns=np.arange(1, TERMS), idf=np.ones(TERMS - 1, np.float32))
    path = LinearPath(every_term, weights[1:].astype(np.float64), bias=np.zeros(weights.shape[1]))
    graph = Graph(_PREFIX)
    shift = add_linear_path(graph, path, topic=None).logits
    graph.add("Add", _BASE_LOGITS, shift, outputs=["logits"])
    for node in graph.nodes:
        node.name = _PREFIX + node.output[0]

    # No node reads these two. They let the next rebuild go on from the weights as they were before rounding.
    adjusted_terms = np.flatnonzero(weights.any(axis=1)).astype(np.int32)
    graph.constants.append(numpy_helper.from_array(adjusted_terms, _EXACT_TERMS))
    graph.constants.append(numpy_helper.from_array(weights[adjusted_terms], _EXACT_WEIGHTS))
    return graph
