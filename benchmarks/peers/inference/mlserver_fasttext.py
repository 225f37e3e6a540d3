"""fastText as a runtime of MLServer. It gives a label and its score, and builds its tensors without codecs."""

import fasttext
from mlserver import MLModel
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput

from benchmarks.peers.quix_fasttext import prepare


class FastText(MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        self._model = fasttext.load_model(self.settings.parameters.uri)
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        texts = [prepare({"body": text}) for text in payload.inputs[0].data.root]
        best_labels, best_scores = self._model.predict(texts)
        labels = [label.removeprefix("__label__") for (label,) in best_labels]
        scores = [float(score) for (score,) in best_scores]
        outputs = [
            ResponseOutput(name="label", shape=[len(texts)], datatype="BYTES", data=labels),
            ResponseOutput(name="score", shape=[len(texts)], datatype="FP64", data=scores),
        ]
        return InferenceResponse(model_name=self.name, outputs=outputs)
