"""A transformer in ONNX, with its own tokenizer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from subtone_schemas.manifest import EncoderRules
from subtone_workers.core.runners.graph import open_session
from subtone_workers.core.text.batch import IsOverdue, never_overdue

_SHARE_FROM_START = 0.75
_CHARACTERS_PER_TOKEN = 12
"""More than any prose has. Cutting a long text by this first keeps the tokenizer's time bounded."""


class PieceTokenizer:
    """Of a text that is longer than the window, keeps the start and the end, as Sun et al. 2019 advise."""

    def __init__(self, content: bytes, rules: EncoderRules) -> None:
        self.rules = rules
        self.tokenizer = Tokenizer.from_buffer(content)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        # A user's "[SEP]" stays text.
        self.tokenizer.encode_special_tokens = True
        self._from_start = int(_SHARE_FROM_START * rules.window)
        self._from_end = rules.window - self._from_start

    def ids(self, text: str) -> list[int]:
        if len(text) > _CHARACTERS_PER_TOKEN * self.rules.window:
            start = text[: _CHARACTERS_PER_TOKEN * self._from_start]
            end = text[-_CHARACTERS_PER_TOKEN * self._from_end :]
            text = f"{start} {end}"
        ids: list[int] = self.tokenizer.encode(self.rules.prefix + text).ids
        if len(ids) <= self.rules.window:
            return ids
        return ids[: self._from_start] + ids[-self._from_end :]


class Transformer:
    """Its graph takes the `ids` of one text, and gives its `features`: an embedding, or a classifier's logits."""

    def __init__(self, graph: bytes, tokenizer: bytes, rules: EncoderRules) -> None:
        self.pieces = PieceTokenizer(tokenizer, rules)
        self._session = open_session(graph)

    def features(self, texts: Sequence[str], is_overdue: IsOverdue = never_overdue) -> NDArray[np.float32]:
        """Return a row for each text, or once overdue for the first ones."""
        # One text a run: int8 takes its scale from all that it is given, and a score must not depend on its batch.
        rows = []
        for text in texts:
            ids = np.array([self.pieces.ids(text)], np.int64)
            (features,) = self._session.run(["features"], {"ids": ids})
            rows.append(features)
            if is_overdue():
                break
        return np.concatenate(rows)
