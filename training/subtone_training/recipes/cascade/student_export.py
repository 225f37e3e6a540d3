"""Writes the student as an ONNX graph.

Its tables hold whole numbers, whose sums are exact, so a text's logits cannot depend on how it was padded.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper

from subtone_training.recipes.cascade.student_network import StudentNetwork
from subtone_training.recipes.networks.export.graph import Graph, int64s
from subtone_training.recipes.networks.export.lstm import add_head, lstm_parameters

_LARGEST_ENTRY = 2000
_WORDS_AT_ONCE = 8192
_INPUT_SHAPES = {
    "words": ["texts", "words"],
    "pairs": ["texts", "words"],
    "new_words": ["texts", "words"],
    "ngrams": ["new_words", "ngrams"],
    "lengths": ["texts"],
}


@torch.no_grad()
def export_student(network: StudentNetwork) -> bytes:
    network = network.cpu().eval()
    word_ids = torch.arange(network.words.num_embeddings)
    word_vectors = torch.cat([network.word_vectors(part) for part in word_ids.split(_WORDS_AT_ONCE)])
    tables = [table.numpy() for table in (word_vectors, network.pairs.weight, network.ngrams.weight)]
    unit = np.array(max(np.abs(table).max() for table in tables) / _LARGEST_ENTRY, np.float32)
    words, pairs, ngrams = (np.rint(table / unit).astype(np.int16) for table in tables)

    graph = Graph()
    vectors = _add_word_vectors(graph, words, pairs, ngrams)
    pooled = [*_add_bag(graph, vectors, unit), *_add_lstm(graph, network, vectors, unit)]
    logits = add_head(graph, graph.add("Concat", *pooled, axis=1), network.head)
    graph.add("Identity", logits, outputs=["logits"])
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT32, shape) for name, shape in _INPUT_SHAPES.items()]
    return graph.serialize(inputs, [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["texts", "labels"])])


def _add_word_vectors(
    graph: Graph, words: NDArray[np.int16], pairs: NDArray[np.int16], ngrams: NDArray[np.int16]
) -> str:
    """Return the vectors as whole numbers, of shape (words, texts, features)."""

    def look_up(table: str, ids: str) -> str:
        return graph.add("Gather", table, graph.add("Transpose", ids))

    ngram_vectors = look_up(graph.cast(ngrams, TensorProto.FLOAT), "ngrams")
    ngram_sums = graph.add("ReduceSum", ngram_vectors, int64s(0), keepdims=0)
    is_known = graph.cast(graph.cast("ngrams", TensorProto.BOOL), TensorProto.FLOAT)
    counts = graph.add("Max", graph.add("ReduceSum", is_known, int64s(1)), np.array(1, np.float32))
    new_word_vectors = graph.add("Round", graph.add("Div", ngram_sums, graph.add("Sqrt", counts)))
    return graph.add(
        "Sum",
        look_up(graph.cast(words, TensorProto.FLOAT), "words"),
        look_up(graph.cast(pairs, TensorProto.FLOAT), "pairs"),
        look_up(new_word_vectors, "new_words"),
    )


def _add_bag(graph: Graph, vectors: str, unit: NDArray[np.float32]) -> list[str]:
    lengths = graph.add("Unsqueeze", graph.cast("lengths", TensorProto.FLOAT), int64s(1))
    total = graph.add("ReduceSum", vectors, int64s(0), keepdims=0)
    scaled_total = graph.add("Mul", total, graph.add("Div", unit, graph.add("Sqrt", lengths)))
    return [scaled_total, graph.add("Mul", _add_positive_maximum(graph, vectors), unit)]


def _add_lstm(graph: Graph, network: StudentNetwork, vectors: str, unit: NDArray[np.float32]) -> list[str]:
    window = network.shape.lstm_words
    first_vectors = graph.add("Slice", vectors, int64s(0), int64s(window), int64s(0))
    steps = graph.add("Min", "lengths", np.array(window, np.int32))
    input_weights, recurrent_weights, biases = lstm_parameters(network.lstm)
    all_outputs = f"{graph.next_name()}_all"
    final_output = graph.add(
        "LSTM",
        first_vectors,
        input_weights * unit,
        recurrent_weights,
        biases,
        steps,
        outputs=[all_outputs, graph.next_name()],
        hidden_size=network.shape.lstm_width,
    )
    largest_output = _add_positive_maximum(graph, all_outputs)
    return [graph.add("Squeeze", output, int64s(0)) for output in (final_output, largest_output)]


def _add_positive_maximum(graph: Graph, by_word: str) -> str:
    """Padding is zero, so a floor of zero makes the maximum the same with it and without."""
    return graph.add("Relu", graph.add("ReduceMax", by_word, axes=[0], keepdims=0))
