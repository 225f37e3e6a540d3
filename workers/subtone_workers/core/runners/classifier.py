"""Runs one bundle's ONNX graph, and turns its logits into results."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.labeled import Abstention, Result
from subtone_schemas.manifest import Calibration, Probe
from subtone_workers.core.bundle import GRAPH, VOCABULARY, Bundle
from subtone_workers.core.text.batch import Batch, blocks, pad
from subtone_workers.core.text.vocabulary import Vocabulary

# For a program that imported ONNX Runtime before Subtone could turn its telemetry off.
if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
    onnxruntime.disable_telemetry_events()

Floats = NDArray[np.float64]
PARITY_TOLERANCE = 0.02
"""How far a logit may be from PyTorch's. Weights are stored rounded."""
SCORE_DECIMALS = 4


def calibrate(logits: Floats, calibration: Calibration) -> Floats:
    scaled = logits * calibration.scale + calibration.bias
    odds = np.exp(scaled - scaled.max(axis=1, keepdims=True))
    scores: Floats = odds / odds.sum(axis=1, keepdims=True)
    return scores


def _by_label(labels: Sequence[str], scores: Floats) -> list[dict[str, float]]:
    if len(labels) != 2:
        return [dict(zip(labels, row, strict=True)) for row in scores.tolist()]
    # A literal is much quicker to build than a dict from a zip.
    first, second = labels
    return [{first: one, second: other} for one, other in zip(*scores.T.tolist(), strict=True)]


@dataclass(frozen=True)
class Outputs:
    """What the graph says of each text, before calibration and abstention."""

    logits: Floats
    topic: Floats


class Model:
    """A loaded bundle. A text's scores never depend on the rest of its batch."""

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        self._read_vocabulary(bundle.files[VOCABULARY])
        options = onnxruntime.SessionOptions()
        # Work scales out by process. Extra threads would only spin, and overrun a container's CPU limit.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # The arena would keep the memory of the longest text for ever.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        try:
            self._session = onnxruntime.InferenceSession(bundle.files[GRAPH], options, ["CPUExecutionProvider"])
            self._inputs = {each.name for each in self._session.get_inputs()}
            sound = all(map(self._passes, self.manifest.probes))
        except Exception as error:
            raise SubtoneError(f"{GRAPH} cannot be run: {error}") from None
        if not sound or not len(self.manifest.labels) == len(self.manifest.calibration.bias):
            raise SubtoneError(f"{GRAPH} does not give the outputs that its manifest records")

    def _read_vocabulary(self, content: bytes) -> None:
        self._vocabulary = Vocabulary.from_file(content)

    def run(self, feed: Mapping[str, NDArray[Any]]) -> list[NDArray[np.float32]]:
        """Return the logits and the topic score for `ids`, their `lengths`, and `terms`."""
        return list(self._session.run(["logits", "topic"], {name: feed[name] for name in self._inputs}))

    def outputs(self, batch: Batch) -> Outputs:
        outputs = Outputs(np.empty((len(batch), len(self.manifest.labels))), np.empty(len(batch)))
        starts, lengths = batch.spans(self.manifest.window)
        for index, rows in enumerate(batch.groups):
            feed = {}
            if "ids" in self._inputs:
                ids = self._vocabulary.ids(pad(batch.tokens.hashes, starts[rows], lengths[rows]))
                feed = {"ids": ids, "lengths": lengths[rows].astype(np.int32)}
            if "terms" in self._inputs:
                feed["terms"] = batch.terms[index]
            outputs.logits[rows], outputs.topic[rows] = self.run(feed)
        return outputs

    def logits(self, events: Sequence[Event]) -> Floats:
        return np.concatenate([self.outputs(Batch(block, self.manifest.reading)).logits for block in blocks(events)])

    def results(self, batch: Batch) -> list[Result]:
        labels, version, rules = self.manifest.labels, self.manifest.version, self.manifest.abstention
        outputs = self.outputs(batch)
        scores = calibrate(outputs.logits, self.manifest.calibration).round(SCORE_DECIMALS)
        best = np.array(labels, object)[scores.argmax(axis=1)].tolist()
        results = list(map(Result, best, _by_label(labels, scores), repeat(None), repeat(version)))
        for row in np.flatnonzero(scores.max(axis=1) < rules.min_confidence).tolist():
            results[row].label, results[row].abstained = None, "uncertain"
        self._withhold_scores(results, batch, outputs.topic)
        return results

    def _withhold_scores(self, results: list[Result], batch: Batch, topic: Floats) -> list[int]:
        """Abstain where the text is not of the model's sort, and return those rows."""
        rules, rows = self.manifest.abstention, []
        words, foreign = batch.words_and_foreignness
        # A later reason replaces an earlier one.
        unscored: dict[Abstention, NDArray[np.bool_]] = {
            "off_topic": topic < (-np.inf if rules.min_topic is None else rules.min_topic),
            "too_short": words < rules.min_words,
            "not_english": foreign & rules.english_only,
        }
        for reason, applies in unscored.items():
            for row in np.flatnonzero(applies).tolist():
                results[row] = Result(None, None, reason, self.manifest.version)
                rows.append(row)
        return rows

    def _passes(self, probe: Probe) -> bool:
        ids, terms = np.array([probe.ids], np.int32), np.array([probe.terms], np.int32)
        logits, _ = self.run({"ids": ids, "lengths": np.array([ids.size], np.int32), "terms": terms})
        right_shape = logits.shape == (1, len(self.manifest.labels))
        return right_shape and bool(np.allclose(logits, probe.logits, rtol=0, atol=PARITY_TOLERANCE))
