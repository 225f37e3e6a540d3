"""A plain Faust agent with NLTK and the paper's padded LSTM, one event at a time.

FOLDER CUTOFF BROKER GROUP INPUT OUTPUT
"""

import asyncio
import sys
from pathlib import Path
from typing import Any

import faust
import numpy as np
import onnxruntime
from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer


class Classifier:
    def __init__(self, folder: Path, cutoff: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options)
        words = (folder / "vocabulary.txt").read_text().split()
        self._vocabulary = {word: index for index, word in enumerate(words, 1)}
        self._sentence_tokenizer = PunktSentenceTokenizer()
        self._word_tokenizer = NLTKWordTokenizer()
        self._cutoff = cutoff

    def scores(self, event: dict[str, Any]) -> Any:
        text = f"{event.get('title') or ''} {event.get('body') or ''}".lower()
        tokens = []
        for sentence in self._sentence_tokenizer.tokenize(text):
            tokens += ["<s>", *self._word_tokenizer.tokenize(sentence), "</s>"]
        ids = [self._vocabulary[token] for token in tokens if token in self._vocabulary][: self._cutoff]
        padding = [0] * (self._cutoff - len(ids))
        inputs = {"ids": np.array([padding + ids], np.int32), "lengths": np.array([self._cutoff], np.int32)}
        (logits,) = self._session.run(["logits"], inputs)
        return logits.tolist()


async def serve(folder: str, cutoff: str, broker: str, group: str, source: str, sink: str) -> None:
    classifier = Classifier(Path(folder), int(cutoff))
    app = faust.App(group, broker=f"kafka://{broker}", web_enabled=False, topic_disable_leader=True)
    labeled = app.topic(sink)

    async def label(events: Any) -> None:
        async for key, event in events.items():
            await labeled.send(key=key, value={"id": event["id"], "scores": classifier.scores(event)})

    app.agent(app.topic(source))(label)
    await app.start()
    await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
