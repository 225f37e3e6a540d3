"""fastText, with the settings that its autotuning finds on a part of the examples."""

import re
import signal
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import fasttext
import numpy as np

from benchmarks.peers.tagging.harness import Example, Job, Model, Scores, measure, read_job, split_off_validation

_LABEL_PREFIX = "__label__"
# fastText splits only at spaces, so punctuation and each Chinese character are set apart.
_TOKEN = re.compile(r"[^\W\u3400-\u9fff]+|\S")
_TUNED = ("epoch", "lr", "dim", "minn", "maxn")
_FROM_THE_TUTORIAL = {"bucket": 200_000, "wordNgrams": 2}
"""Left to the search, a model can take tens of gigabytes. Fixing the buckets without the word pairs crashes it."""
_USUAL_THRESHOLD = 0.5
_SECONDS_OF_GRACE = 2
_THREADS = 12
"""The default of its command. Each thread initializes a tenth of the weights, so fewer leave some unset."""


def fit(job: Job, examples: list[Example]) -> Model:
    fixed = {"loss": "ova" if job.is_multi_label else "softmax", "thread": _THREADS, **_FROM_THE_TUTORIAL}
    tuned = _autotune(examples, job.autotune_seconds, fixed)
    # The search's own model has not learned from its validation part.
    model = fasttext.train_supervised(_write("all.txt", examples), verbose=0, **fixed, **tuned)
    print(tuned)
    columns = {label: column for column, label in enumerate(model.labels)}

    def scores(texts: list[str]) -> Scores:
        matrix = np.zeros((len(texts), len(columns)))
        for row, text in enumerate(texts):
            labels, probabilities = model.predict(_tokenized(text), k=-1)
            matrix[row, [columns[label] for label in labels]] = probabilities
        return matrix

    def predict(texts: list[str]) -> object:
        lines = list(map(_tokenized, texts))
        if job.is_multi_label:
            return model.predict(lines, k=-1, threshold=_USUAL_THRESHOLD)
        return model.predict(lines)

    note = (
        f"autotuned for {job.autotune_seconds} s on a tenth of the examples, with word pairs in 200,000 buckets, "
        "and then trained on all. It has no pretrained vectors."
    )
    return Model([label.removeprefix(_LABEL_PREFIX) for label in columns], scores, predict, note)


def _autotune(examples: Sequence[Example], seconds: int, fixed: dict[str, Any]) -> dict[str, Any]:
    split = split_off_validation(examples)
    # Its own timer can lose a race as it starts, and then never ends the search. An interrupt ends it the same way.
    watchdog = threading.Timer(seconds + _SECONDS_OF_GRACE, signal.raise_signal, [signal.SIGINT])
    watchdog.daemon = True
    watchdog.start()
    model = fasttext.train_supervised(
        _write("training.txt", split.training),
        autotuneValidationFile=_write("validation.txt", split.validation),
        autotuneDuration=seconds,
        verbose=0,
        **fixed,
    )
    watchdog.cancel()
    return {name: getattr(model, name) for name in _TUNED}


def _write(name: str, examples: Sequence[Example]) -> str:
    with Path(name).open("w", encoding="utf-8") as file:
        for text, labels in examples:
            print(*(_LABEL_PREFIX + label for label in labels), _tokenized(text), file=file)
    return name


def _tokenized(text: str) -> str:
    return " ".join(_TOKEN.findall(text.lower()))


if __name__ == "__main__":
    job = read_job()
    measure(job, partial(fit, job))
