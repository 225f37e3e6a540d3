"""Remembers each label and text that a training had, so that a rebuild can tell fewer of them from new ones."""

import hashlib
from collections.abc import Collection, Iterable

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
        self._write(f"{version}.bin", hashes)

    def has_all(self, version: str, hashes: set[int]) -> bool:
        """Whether a version's training had all these labels. Of a version without a file, nothing is known."""
        stored = self._read(f"{version}.bin")
        return stored is not None and hashes <= stored

    def write_texts(self, version: str, hashes: Collection[int]) -> None:
        if hashes:
            self._write(f"{version}.texts.bin", hashes)

    def texts(self, version: str) -> set[int] | None:
        """Return the hashes of the archived texts that a version's student was taught on, if it was."""
        return self._read(f"{version}.texts.bin")

    def _write(self, name: str, hashes: Iterable[int]) -> None:
        self._folder.write(f"{self._task}/tried/{name}", np.array(sorted(hashes), _HASH_TYPE).tobytes())

    def _read(self, name: str) -> set[int] | None:
        try:
            content = self._folder.read(f"{self._task}/tried/{name}")
        except FileNotFoundError:
            return None
        return set(np.frombuffer(content, _HASH_TYPE, count=len(content) // _HASH_TYPE.itemsize).tolist())
