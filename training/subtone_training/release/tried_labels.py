"""Remembers each label that a training had, so that a rebuild can tell fewer labels from new ones."""

import hashlib
from collections.abc import Iterable

import numpy as np

from subtone_training.data.dataset import Example, text_key
from subtone_workers.runtime.storage import Folder

Mark = int
"""A hash of a record's id, text and label."""


def mark_of(example: Example) -> Mark:
    event, label = example
    return int.from_bytes(hashlib.blake2b(f"{event.id} {text_key(event)} {label}".encode(), digest_size=8).digest())


class TriedLabels:
    """A file for each version, apart from the history, which workers read and which must stay small."""

    def __init__(self, store_location: str, task: str) -> None:
        self._folder = Folder(store_location)
        self._task = task

    def keep(self, version: str, marks: Iterable[Mark]) -> None:
        self._folder.write(self._name(version), np.array(sorted(marks), "<u8").tobytes())

    def had_all(self, version: str, marks: set[Mark]) -> bool:
        """Of a version without a file, nothing is known."""
        try:
            content = self._folder.read(self._name(version))
        except FileNotFoundError:
            return False
        return marks <= set(np.frombuffer(content, "<u8", count=len(content) // 8).tolist())

    def _name(self, version: str) -> str:
        return f"{self._task}/tried/{version}.bin"
