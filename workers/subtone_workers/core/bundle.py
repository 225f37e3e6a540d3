"""A model bundle: an immutable set of files, tied together by the checksums in its manifest."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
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

# A manifest may come from anywhere, and must not name a file outside its folder.
_FILE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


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


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: Mapping[str, bytes]

    @classmethod
    def seal(cls, manifest: Manifest, files: Mapping[str, bytes]) -> Self:
        """Make a bundle whose manifest holds the checksums of these files."""
        checksums = {name: _checksum(content) for name, content in files.items()}
        return cls(msgspec.structs.replace(manifest, checksums=checksums), files)

    @classmethod
    def read(cls, read_file: Callable[[str], bytes]) -> Self:
        """Read and verify a bundle, given a way to read each of its files."""
        try:
            manifest = read_manifest(read_file(MANIFEST))
            if not all(map(_FILE_NAME.fullmatch, manifest.checksums)):
                raise SubtoneError(f"{MANIFEST} does not list the files of a bundle")
            files = {name: read_file(name) for name in manifest.checksums}
        except FileNotFoundError as error:
            raise SubtoneError(f"a file of the bundle is missing: {error}") from None
        for name, content in files.items():
            if _checksum(content) != manifest.checksums[name]:
                raise SubtoneError(f"{name} does not match its checksum")
        return cls(manifest, files)

    def file(self, name: str) -> bytes:
        if name not in self.files:
            raise SubtoneError(f"{MANIFEST} does not list {name}")
        return self.files[name]

    def write(self, write_file: Callable[[str, bytes], object]) -> None:
        """Write the manifest last: a folder without one is no bundle."""
        for name, content in self.files.items():
            write_file(name, content)
        manifest_json = msgspec.json.format(msgspec.json.encode(self.manifest))
        write_file(MANIFEST, manifest_json + b"\n")
