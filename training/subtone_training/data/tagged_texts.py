"""Texts with one label each, or with any number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from subtone_workers.core.text.words import Words, split_words

Rows = NDArray[np.intp]
_CHARACTERS_AT_ONCE = 2**20


def words_in_parts(texts: Sequence[str]) -> Iterator[Words]:
    """Tokenize so many texts at a time that memory stays bounded."""
    start = 0
    characters = 0
    for end, text in enumerate(texts, 1):
        characters += len(text)
        if characters >= _CHARACTERS_AT_ONCE or end == len(texts):
            yield split_words(texts[start:end])
            start = end
            characters = 0


@dataclass(frozen=True)
class TaggedTexts:
    texts: Sequence[str]
    has_label: Any
    """A SciPy CSR matrix of booleans, with a row for each text and a column for each label."""
    labels: tuple[str, ...]
    is_multi_label: bool

    @classmethod
    def of(
        cls, texts: Sequence[str], labels_by_text: Sequence[Sequence[str]], labels: Sequence[str], is_multi_label: bool
    ) -> Self:
        column_of = {label: column for column, label in enumerate(labels)}
        columns: list[int] = []
        row_ends = [0]
        for its_labels in labels_by_text:
            columns += sorted(map(column_of.__getitem__, its_labels))
            row_ends.append(len(columns))
        has_label = sparse.csr_matrix((np.ones(len(columns), bool), columns, row_ends), (len(texts), len(labels)))
        return cls(texts, has_label, tuple(labels), is_multi_label)

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def label_counts(self) -> NDArray[np.intp]:
        return np.bincount(self.has_label.indices, minlength=len(self.labels))

    def truth(self, rows: Rows | slice = slice(None)) -> NDArray[np.bool_]:
        """Return some rows of `has_label` as a plain array."""
        return np.asarray(self.has_label[rows].toarray())

    def take(self, rows: Rows) -> Self:
        return replace(self, texts=[self.texts[row] for row in rows.tolist()], has_label=self.has_label[rows])

    def plus(self, other: Self) -> Self:
        has_label = sparse.vstack([self.has_label, other.has_label], "csr")
        return replace(self, texts=[*self.texts, *other.texts], has_label=has_label)
