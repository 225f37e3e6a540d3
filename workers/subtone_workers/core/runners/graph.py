"""A bundle's ONNX graph, checked against the outputs that training recorded."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import Probe
from subtone_workers.core.bundle import GRAPH, Bundle

# For a program that imported ONNX Runtime before Subtone could turn its telemetry off.
if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
    onnxruntime.disable_telemetry_events()

PARITY_TOLERANCE = 0.02
"""How far a logit may be from PyTorch's. Weights are stored rounded."""
_LOG_ONLY_FATAL_ERRORS = 4


class GraphOutputs(NamedTuple):
    """What the graph says of each text, before calibration and abstention."""

    logits: NDArray[Any]
    topic: NDArray[Any]
    """How like the training texts each is. The `off_topic` rule reads it."""


class Graph:
    """Takes some of `ids`, their `lengths`, and `terms`, with a row for each text."""

    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        content = bundle.file(GRAPH)
        self._label_count = len(manifest.labels)
        try:
            self._session = open_session(content)
            self.input_names = {graph_input.name for graph_input in self._session.get_inputs()}
            passes_probes = all(map(self._passes, manifest.probes))
        except Exception as error:
            raise SubtoneError(f"{GRAPH} cannot be run: {error}") from None
        if not passes_probes or len(manifest.calibration.bias) != self._label_count:
            raise SubtoneError(f"{GRAPH} does not give the outputs that its manifest records")

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> GraphOutputs:
        feed = {name: inputs[name] for name in self.input_names}
        return GraphOutputs(*self._session.run(["logits", "topic"], feed))

    def _passes(self, probe: Probe) -> bool:
        inputs = {
            "ids": np.array([probe.ids], np.int32),
            "lengths": np.array([len(probe.ids)], np.int32),
            "terms": np.array([probe.terms], np.int32),
        }
        logits = self.run(inputs).logits
        if logits.shape != (1, self._label_count):
            return False
        return bool(np.allclose(logits, probe.logits, rtol=0, atol=PARITY_TOLERANCE))


def open_session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    # Work scales out by process. Extra threads would only spin, and overrun a container's CPU limit.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    # The arena would keep the memory of the longest text for ever.
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    # The session keeps the file's bytes, beside the weights that it read from them, only to try another provider.
    session.disable_fallback()
    session._model_bytes = None
    return session
