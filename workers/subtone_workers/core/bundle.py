"""A model bundle: an immutable set of files, tied together by the checksums in its manifest."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import BUNDLE_FORMAT, Manifest

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
VOCABULARY = "vocabulary.txt"
CARD = "README.md"
SEEN = "seen.bin"
"""Short hashes of the labeled texts that the model learned from, so that no later test counts them as new."""


class _Format(msgspec.Struct):
    format: int


def read_manifest(content: bytes) -> Manifest:
    try:
        found = msgspec.json.decode(content, type=_Format).format
        if found != BUNDLE_FORMAT:
            raise SubtoneError(f"the bundle has format {found}, and this Subtone reads format {BUNDLE_FORMAT}")
        return msgspec.json.decode(content, type=Manifest)
    except ValueError as error:
        raise SubtoneError(f"{MANIFEST} cannot be read: {error}") from None


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: Mapping[str, bytes]

    @classmethod
    def seal(cls, manifest: Manifest, files: Mapping[str, bytes]) -> Self:
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        return cls(msgspec.structs.replace(manifest, checksums=checksums), files)

    @classmethod
    def read(cls, read_file: Callable[[str], bytes]) -> Self:
        """Read and verify a bundle, given a way to read each of its files."""
        try:
            manifest = read_manifest(read_file(MANIFEST))
            if not {GRAPH, VOCABULARY} <= manifest.checksums.keys() <= {GRAPH, VOCABULARY, CARD, SEEN}:
                raise SubtoneError(f"{MANIFEST} does not list the files of a bundle")
            bundle = cls.seal(manifest, {name: read_file(name) for name in manifest.checksums})
        except FileNotFoundError as error:
            raise SubtoneError(f"a file of the bundle is missing: {error}") from None
        for name, checksum in manifest.checksums.items():
            if bundle.manifest.checksums[name] != checksum:
                raise SubtoneError(f"{name} does not match its checksum")
        return bundle

    @classmethod
    def read_folder(cls, folder: Path) -> Self:
        return cls.read(lambda name: (folder / name).read_bytes())

    def write(self, write_file: Callable[[str, bytes], object]) -> None:
        """Write the manifest last: a folder without one is no bundle."""
        for name, content in self.files.items():
            write_file(name, content)
        write_file(MANIFEST, msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n")

    def write_folder(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.write(lambda name, content: (folder / name).write_bytes(content))
