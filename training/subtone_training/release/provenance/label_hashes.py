"""Remembers each label that a training had, so that a rebuild can tell fewer labels from new ones."""

import hashlib
from collections.abc import Iterable

import numpy as np

from subtone_training.data.dataset import text_key
from subtone_workers.runtime.archive.examples import KeptExample
from subtone_workers.runtime.storage import Folder

_HASH_TYPE = np.dtype("<u8")


def label_hash(example: KeptExample) -> int:
    """Hash a record's id, text and label."""
    event, label = example
    content = f"{event.id} {text_key(event)} {label}".encode()
    return int.from_bytes(hashlib.blake2b(content, digest_size=_HASH_TYPE.itemsize).digest())


class LabelHashStore:
    """A file for each version, apart from the history, which workers read and which must stay small."""

    def __init__(self, store_location: str, task: str) -> None:
        self._folder = Folder(store_location)
        self._task = task

    def write(self, version: str, hashes: Iterable[int]) -> None:
        self._folder.write(self._file_name(version), np.array(sorted(hashes), _HASH_TYPE).tobytes())

    def has_all(self, version: str, hashes: set[int]) -> bool:
        """Whether a version's training had all these labels. Of a version without a file, nothing is known."""
        try:
            content = self._folder.read(self._file_name(version))
        except FileNotFoundError:
            return False
        stored = np.frombuffer(content, _HASH_TYPE, count=len(content) // _HASH_TYPE.itemsize)
        return hashes <= set(stored.tolist())

    def _file_name(self, version: str) -> str:
        return f"{self._task}/tried/{version}.bin"
