"""Runs a served model over many texts on every core. ONNX Runtime lets go of the interpreter while it works."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from subtone_workers.runtime.progress import steps

_TEXTS_AT_ONCE = 128


def in_parallel(apply: Callable[[Sequence[str]], NDArray[Any]], texts: Sequence[str], description: str) -> NDArray[Any]:
    pool = ThreadPoolExecutor(torch.get_num_threads())
    try:
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        parts = [pool.submit(apply, texts[start : start + _TEXTS_AT_ONCE]) for start in starts]
        return np.concatenate([part.result() for part in steps(parts, f"{description} {len(texts):,} texts")])
    finally:
        pool.shutdown(cancel_futures=True)
