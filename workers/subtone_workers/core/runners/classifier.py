"""The `classifier` runner: an LSTM over a text's first words and a linear path over all of them, in one ONNX graph."""

from collections.abc import Sequence
from itertools import repeat
from typing import Self

import numpy as np
from numpy.typing import NDArray

from subtone_schemas.events import Event
from subtone_schemas.labeled import Result
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_workers.core.bundle import VOCABULARY, Bundle
from subtone_workers.core.runners.base import StatelessRunner
from subtone_workers.core.runners.cascade.decisions import thresholds_of
from subtone_workers.core.runners.explanation import Explanation, check_length, explain_by_removal
from subtone_workers.core.runners.graph import Graph, GraphOutputs
from subtone_workers.core.runners.scores import SCORE_DECIMALS, Floats, calibrate, unscorable_rows
from subtone_workers.core.text.batch import Batch, Block, blocks, pad
from subtone_workers.core.text.vocabulary import Vocabulary


class ClassifierRunner(StatelessRunner):
    def __init__(self, bundle: Bundle, options: TaskSettings | None = None) -> None:
        super().__init__(bundle)
        self._vocabulary = Vocabulary.from_file(bundle.file(VOCABULARY))
        self._graph = Graph(bundle)
        self._thresholds = thresholds_of(bundle.manifest, options or TaskSettings())
        self.is_quick = bundle.manifest.reading.tokenizer == "fast-1"

    @classmethod
    def load(cls, bundle: Bundle, settings: Settings) -> Self:
        return cls(bundle, settings.tasks.get(bundle.manifest.task))

    def read(self, block: Block) -> list[Result]:
        manifest = self.manifest
        batch = block.tokenized(manifest.reading)
        outputs = self.outputs(batch)
        scores = calibrate(outputs.logits, manifest.calibration).round(SCORE_DECIMALS)
        columns, is_uncertain = self._choose(scores)
        best_labels = np.array(manifest.labels, object)[columns].tolist()
        scores_by_label = _by_label(manifest.labels, scores)
        # `map` builds the results without a step of Python for each.
        results = list(map(Result, best_labels, scores_by_label, repeat(None), repeat(self.version)))

        for row in np.flatnonzero(is_uncertain).tolist():
            results[row].label = None
            results[row].abstained = "uncertain"
        for row, reason in unscorable_rows(batch, manifest.abstention, outputs.topic).items():
            results[row] = Result(label=None, abstained=reason, model=self.version)
        return results

    def explain(self, event: Event) -> Explanation:
        check_length(event)
        (result,) = self.read(Block([event]))
        return explain_by_removal(event, self.task, result, self._probabilities)

    def logits(self, events: Sequence[Event]) -> Floats:
        """Return the logits before calibration, also of the texts on which the model would abstain."""
        batches = (block.tokenized(self.manifest.reading) for block in blocks(events))
        return np.concatenate([self.outputs(batch).logits for batch in batches])

    def outputs(self, batch: Batch) -> GraphOutputs:
        """Run the graph on each group of texts of similar length."""
        logits = np.empty((len(batch), len(self.manifest.labels)))
        topic = np.empty(len(batch))
        starts, lengths = batch.spans(self.manifest.window)
        for group, rows in enumerate(batch.groups):
            inputs = {}
            if "ids" in self._graph.input_names:
                hashes = pad(batch.tokens.hashes, starts[rows], lengths[rows])
                inputs["ids"] = self._vocabulary.ids(hashes)
                inputs["lengths"] = lengths[rows].astype(np.int32)
            if "terms" in self._graph.input_names:
                inputs["terms"] = batch.terms[group]
            logits[rows], topic[rows] = self._graph.run(inputs)
        return GraphOutputs(logits, topic)

    def _choose(self, scores: Floats) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Return each text's label as a column, and whether it gets none."""
        if self._thresholds.by_label:
            chosen = self._thresholds.choose(scores)
            return chosen.argmax(axis=1), np.asarray(~chosen.any(axis=1))
        return scores.argmax(axis=1), scores.max(axis=1) < self._thresholds.best_label

    def _probabilities(self, events: Sequence[Event], label: str) -> Floats:
        scores = calibrate(self.logits(events), self.manifest.calibration)
        return scores[:, self.manifest.labels.index(label)]


def _by_label(labels: Sequence[str], scores: Floats) -> list[dict[str, float]]:
    if len(labels) != 2:
        return [dict(zip(labels, row, strict=True)) for row in scores.tolist()]
    # A literal is much quicker to build than a dict from a zip.
    first_label, second_label = labels
    first_scores, second_scores = scores.T.tolist()
    pairs = zip(first_scores, second_scores, strict=True)
    return [{first_label: first, second_label: second} for first, second in pairs]
