"""The LSTM classifier as ONNX nodes.

PyTorch's own exporter unrolls or pads an LSTM, where ONNX's operator takes each text's length.
In the shapes given to `Reshape`, 0 keeps a dimension and -1 takes the rest.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import TensorProto
from torch import Tensor, nn

from subtone_training.recipes.networks.classifier import LOWEST_LSTM_OUTPUT, Classifier, LstmStack
from subtone_training.recipes.networks.export.graph import Graph, int64s

_OMITTED_OUTPUT = ""


class _LayerOutputs(NamedTuple):
    all_steps: str
    """Of shape (steps, texts, features), or omitted."""
    final_state: str
    """Of shape (directions, texts, features)."""


def add_classifier(graph: Graph, network: Classifier) -> str:
    """Add the nodes from `ids` and `lengths` to the network's logits."""
    stack = network.stack
    pools_all_steps = network.pooling == "concat"
    all_steps = _add_embedding(graph, stack)
    step_counts = _add_step_counts(graph, stack.stride)
    for layer in stack.layers:
        needs_all_steps = pools_all_steps or layer is not stack.layers[-1]
        all_steps, final_state = _add_layer(graph, layer, all_steps, step_counts, needs_all_steps)

    state_by_text = graph.add("Transpose", final_state, perm=[1, 0, 2])
    pooled = graph.add("Reshape", state_by_text, int64s(0, -1))
    if pools_all_steps:
        pooled = _add_concat_pooling(graph, pooled, all_steps, step_counts)
    return add_head(graph, pooled, network.head)


def _as_array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().cpu().float().numpy()


def _add_embedding(graph: Graph, stack: LstmStack) -> str:
    """Return the first layer's input, of shape (steps, texts, features)."""
    weight = stack.embedding.weight
    all_ids = torch.arange(len(weight), device=weight.device)
    stored_table = _as_array(stack.embedding(all_ids)).astype(np.float16)
    table = graph.cast(stored_table, TensorProto.FLOAT)

    word_count = graph.add("Shape", "ids", start=1)
    negated_count = graph.add("Neg", word_count)
    missing_words = graph.add("Mod", negated_count, int64s(stack.stride))
    padding = graph.add("Concat", int64s(0, 0, 0), missing_words, axis=0)
    padded_ids = graph.add("Pad", "ids", padding)

    ids_by_text = graph.add("Reshape", padded_ids, int64s(0, -1, stack.stride))
    ids_by_step = graph.add("Transpose", ids_by_text, perm=[1, 0, 2])
    vectors = graph.add("Gather", table, ids_by_step)
    return graph.add("Reshape", vectors, int64s(0, 0, -1))


def _add_step_counts(graph: Graph, stride: int) -> str:
    rounded_up = graph.add("Add", "lengths", np.array(stride - 1, np.int32))
    return graph.add("Div", rounded_up, np.array(stride, np.int32))


def _add_layer(graph: Graph, layer: nn.LSTM, inputs: str, step_counts: str, needs_all_steps: bool) -> _LayerOutputs:
    all_steps = _OMITTED_OUTPUT
    if needs_all_steps:
        all_steps = f"{graph.next_name()}_each_word"
    final_state = graph.add(
        "LSTM",
        inputs,
        *lstm_parameters(layer),
        step_counts,
        outputs=[all_steps, graph.next_name()],
        hidden_size=layer.hidden_size,
        direction="bidirectional" if layer.bidirectional else "forward",
    )
    if needs_all_steps:
        directions_side_by_side = graph.add("Transpose", all_steps, perm=[0, 2, 1, 3])
        all_steps = graph.add("Reshape", directions_side_by_side, int64s(0, 0, -1))
    return _LayerOutputs(all_steps, final_state)


def lstm_parameters(layer: nn.LSTM) -> list[NDArray[np.float32]]:
    """Return the input weights, the recurrent weights and the biases, as ONNX's operator takes them."""
    biases = np.hstack([_gate_parameters(layer, "bias_ih"), _gate_parameters(layer, "bias_hh")])
    return [_gate_parameters(layer, "weight_ih"), _gate_parameters(layer, "weight_hh"), biases]


def _gate_parameters(layer: nn.LSTM, name: str) -> NDArray[np.float32]:
    """Stack a parameter of both directions, with its gates in ONNX's order."""
    parameter_names = [f"{name}_l0"]
    if layer.bidirectional:
        parameter_names.append(f"{name}_l0_reverse")
    directions = []
    for parameter_name in parameter_names:
        input_gate, forget_gate, cell_gate, output_gate = getattr(layer, parameter_name).chunk(4)
        directions.append(torch.cat([input_gate, output_gate, forget_gate, cell_gate]))
    return _as_array(torch.stack(directions))


def _add_concat_pooling(graph: Graph, final_state: str, all_steps: str, step_counts: str) -> str:
    """Join the final state with the maximum and the mean over each text's steps."""
    lengths = graph.cast(step_counts, TensorProto.FLOAT)
    lengths = graph.add("Unsqueeze", lengths, int64s(1))
    shape = graph.add("Shape", all_steps)
    padded_length = graph.add("Gather", shape, np.array(0))
    padded_length = graph.cast(padded_length, TensorProto.FLOAT)
    positions = graph.add("Range", np.array(0, np.float32), padded_length, np.array(1, np.float32))
    positions = graph.add("Unsqueeze", positions, int64s(1, 2))
    is_in_text = graph.add("Less", positions, lengths)

    masked = graph.add("Where", is_in_text, all_steps, np.array(LOWEST_LSTM_OUTPUT, np.float32))
    maximum = graph.add("ReduceMax", masked, axes=[0], keepdims=0)
    total = graph.add("ReduceSum", all_steps, int64s(0), keepdims=0)
    mean = graph.add("Div", total, lengths)
    return graph.add("Concat", final_state, maximum, mean, axis=1)


def add_head(graph: Graph, value: str, head: nn.Sequential) -> str:
    for layer in head:
        if isinstance(layer, nn.Linear):
            value = graph.add("Gemm", value, _as_array(layer.weight.T), _as_array(layer.bias))
        elif isinstance(layer, nn.BatchNorm1d):
            assert layer.running_mean is not None and layer.running_var is not None
            parameters = map(_as_array, (layer.weight, layer.bias, layer.running_mean, layer.running_var))
            value = graph.add("BatchNormalization", value, *parameters, epsilon=layer.eps)
        elif isinstance(layer, nn.ReLU):
            value = graph.add("Relu", value)
        elif not isinstance(layer, nn.Dropout):
            raise TypeError(f"{type(layer).__name__} cannot be exported")
    return value
