"""Adds a linear path to a finished graph, whatever trained it."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from subtone_training.data.terms import TERMS, LinearPath, TfIdf
from subtone_training.recipes.networks.export import Graph, add_linear_path

TermWeights = NDArray[np.float32]
"""A row for every term and a column per label. A text's logits gain its terms' sum over the root of their count."""

_PREFIX = "adjustment/"
_UNADJUSTED = f"{_PREFIX}base_logits"
_TERMS = f"{_PREFIX}terms"
_WEIGHTS = f"{_PREFIX}weights"


def adjustment_in(content: bytes) -> TermWeights | None:
    constants = {each.name: each for each in onnx.load_from_string(content).graph.initializer}
    if _WEIGHTS not in constants:
        return None
    stored = numpy_helper.to_array(constants[_WEIGHTS])
    weights = np.zeros((TERMS, stored.shape[1]), np.float32)
    weights[numpy_helper.to_array(constants[_TERMS])] = stored
    return weights


def with_adjustment(content: bytes, weights: TermWeights) -> bytes:
    """Replace the graph's adjustment, so that it costs the same after any number of rebuilds."""
    model = onnx.load_from_string(content)
    base = model.graph
    nodes = [node for node in base.node if not node.name.startswith(_PREFIX)]
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [_UNADJUSTED if name == "logits" else name for name in names]
    constants = [each for each in base.initializer if not each.name.startswith(_PREFIX)]
    inputs = list(base.input)
    if "terms" not in [each.name for each in inputs]:
        inputs.append(helper.make_tensor_value_info("terms", TensorProto.INT32, ["texts", "terms"]))

    added = Graph(_PREFIX)
    every_term = TfIdf(np.arange(1, TERMS), np.ones(TERMS - 1, np.float32))
    path = LinearPath(every_term, weights[1:].astype(np.float64), np.zeros(weights.shape[1]))
    added.add("Add", _UNADJUSTED, add_linear_path(added, path, None)[0], outputs=["logits"])
    for node in added.nodes:
        node.name = _PREFIX + node.output[0]
    # No node reads these two. They let the next rebuild go on from the weights as they were before rounding.
    terms = np.flatnonzero(weights.any(axis=1)).astype(np.int32)
    exact = [numpy_helper.from_array(terms, _TERMS), numpy_helper.from_array(weights[terms], _WEIGHTS)]

    constants += added.constants + exact
    model.graph.CopyFrom(helper.make_graph(nodes + added.nodes, base.name, inputs, base.output, constants))
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())
