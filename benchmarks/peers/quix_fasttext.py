"""Quix Streams with fastText, at least once.

train EXAMPLES MODEL | predict MODEL EVENTS | time MODEL EVENTS | serve MODEL BROKER GROUP INPUT OUTPUT
"""

import json
import string
import sys
import time
from pathlib import Path
from typing import Any

import fasttext

_PUNCTUATION_TO_SPACE = bytes.maketrans(string.punctuation.encode() + b"\n", b" " * (len(string.punctuation) + 1))


def prepare(event: dict[str, Any]) -> str:
    # The quickest pre-processing that we found, so that the peer is not held back by ours.
    text = f"{event.get('title') or ''} {event.get('body') or ''}"
    return text.encode().lower().translate(_PUNCTUATION_TO_SPACE).decode()


def read(path: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def train(examples: str, model: str) -> None:
    lines = [f"__label__{example['label']} {prepare(example)}\n" for example in read(examples)]
    training_file = Path(f"{model}.txt")
    training_file.write_text("".join(lines), encoding="utf-8")
    options = {"epoch": 50, "lr": 0.5, "wordNgrams": 2, "dim": 50, "bucket": 200_000, "thread": 1, "verbose": 0}
    fasttext.train_supervised(str(training_file), **options).save_model(model)


def scores_of(labels: Any, probabilities: Any) -> dict[str, float]:
    pairs = zip(labels, probabilities, strict=True)
    return {label.removeprefix("__label__"): float(probability) for label, probability in pairs}


def predict(model: str, events: str) -> None:
    loaded = fasttext.load_model(model)
    all_scores = []
    for event in read(events):
        labels, probabilities = loaded.predict(prepare(event), k=-1)
        all_scores.append(scores_of(labels, probabilities))
    print(json.dumps(all_scores))


def time_batch(model: str, events: str) -> None:
    """Print the events per CPU-second of one call that predicts them all."""
    loaded = fasttext.load_model(model)
    records = read(events)
    start = time.process_time()
    loaded.predict([prepare(event) for event in records], k=-1)
    print(len(records) / (time.process_time() - start))


def serve(model: str, broker: str, group: str, source: str, sink: str) -> None:
    from quixstreams import Application

    loaded = fasttext.load_model(model)

    def label(event: dict[str, Any]) -> dict[str, Any]:
        scores = scores_of(*loaded.predict(prepare(event), k=-1))
        result = {"label": next(iter(scores)), "scores": scores}
        return {
            "id": event["id"],
            "title": event.get("title"),
            "labeled_at": time.time(),
            "labels": {"task": result},
        }

    # Without this, a backlog pauses the consumer for a second at a time.
    tuning = {"fetch.queue.backoff.ms": 10}
    app = Application(
        broker, consumer_group=group, auto_offset_reset="earliest", consumer_extra_config=tuning, loglevel="ERROR"
    )
    app.dataframe(app.topic(source)).apply(label).to_topic(app.topic(sink))
    app.run()


if __name__ == "__main__":
    commands: dict[str, Any] = {"train": train, "predict": predict, "time": time_batch, "serve": serve}
    commands[sys.argv[1]](*sys.argv[2:])
