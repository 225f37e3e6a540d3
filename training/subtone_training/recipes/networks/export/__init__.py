"""Writes a model as an ONNX graph."""

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from subtone_training.recipes.networks.export.graph import Graph, declare_input, int64s
from subtone_training.recipes.networks.export.linear_path import add_linear_path
from subtone_training.recipes.networks.export.lstm import add_classifier
from subtone_training.recipes.networks.servable import Servable

_SUM_RESOLUTION = np.float32(1e-4)


def export(model: Servable, topic: NDArray[np.float64] | None = None) -> bytes:
    """Return a graph from `ids` and their `lengths`, or `terms`, or all three, to `logits` and a `topic` score.

    `topic` holds the topic gate's weight for each feature of the linear path.
    """
    graph = Graph()
    input_names = []
    logits_of_paths = []
    topic_score = None
    if model.network:
        input_names += ["ids", "lengths"]
        logits_of_paths.append(add_classifier(graph, model.network.eval()))
    if model.linear:
        input_names.append("terms")
        linear_outputs = add_linear_path(graph, model.linear, topic)
        logits_of_paths.append(linear_outputs.logits)
        topic_score = linear_outputs.topic_score
    graph.add("Sum", *logits_of_paths, outputs=["logits"])
    return _serialize(graph, input_names, topic_score)


def export_sum(weights: NDArray[np.float64]) -> bytes:
    """Return a graph whose first logit is the sum of the weights of `terms`, and whose second is zero."""
    graph = Graph()
    whole_weights = np.rint(weights / _SUM_RESOLUTION).astype(np.int32)
    term_weights = graph.add("Gather", whole_weights, "terms")
    total = graph.add("ReduceSum", term_weights, int64s(1))
    total = graph.cast(total, TensorProto.FLOAT)
    graph.add("Mul", total, np.array([_SUM_RESOLUTION, 0], np.float32), outputs=["logits"])
    return _serialize(graph, ["terms"], topic_score=None)


def _serialize(graph: Graph, input_names: list[str], topic_score: str | None) -> bytes:
    if topic_score is None:
        topic_score = graph.add("Mul", "logits", np.array(0, np.float32))
    graph.add("ReduceMax", topic_score, axes=[1], keepdims=0, outputs=["topic"])

    inputs = [declare_input(name) for name in input_names]
    outputs = [
        helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["texts", "labels"]),
        helper.make_tensor_value_info("topic", TensorProto.FLOAT, ["texts"]),
    ]
    return graph.serialize(inputs, outputs)
