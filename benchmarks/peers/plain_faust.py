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


async def serve(folder: str, cutoff: str, broker: str, group: str, source: str, sink: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
    vocabulary = {word: index for index, word in enumerate(Path(folder, "vocabulary.txt").read_text().split(), 1)}
    sentences, words, length = PunktSentenceTokenizer(), NLTKWordTokenizer(), int(cutoff)
    app = faust.App(group, broker=f"kafka://{broker}", web_enabled=False, topic_disable_leader=True)
    labeled = app.topic(sink)

    async def label(events: Any) -> None:
        async for key, event in events.items():
            text = f"{event.get('title') or ''} {event.get('body') or ''}".lower()
            tokens = [token for each in sentences.tokenize(text) for token in ("<s>", *words.tokenize(each), "</s>")]
            ids = [vocabulary[token] for token in tokens if token in vocabulary][:length]
            feed = {
                "ids": np.array([[0] * (length - len(ids)) + ids], np.int32),
                "lengths": np.array([length], np.int32),
            }
            await labeled.send(key=key, value={"id": event["id"], "scores": session.run(["logits"], feed)[0].tolist()})

    app.agent(app.topic(source))(label)
    await app.start()
    await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
