"""A folder on a local disk or in S3, in which a file appears whole and durable or not at all."""

import os
import time
import uuid
from contextlib import suppress
from datetime import timedelta
from operator import attrgetter
from pathlib import Path

from pyarrow import ArrowInvalid, Buffer, fs

from subtone_schemas.errors import SubtoneError

FITS = "experts/fits"
"""Where fitted topic models are kept. They hold titles, so erasure must know of them."""
FIT_LIFE = timedelta(days=1)


class Folder:
    """`location` is a path, or a URI such as `s3://bucket/prefix?endpoint_override=host:9000&scheme=http`."""

    def __init__(self, location: str) -> None:
        try:
            self.filesystem, root = fs.FileSystem.from_uri(_absolute(location))
        except (ArrowInvalid, OSError) as error:
            raise SubtoneError(f"cannot open {_without_secrets(location)}: {type(error).__name__}") from None
        self.root: str = root.rstrip("/")
        self._is_local = isinstance(self.filesystem, fs.LocalFileSystem)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}".rstrip("/")

    def has(self, name: str) -> bool:
        return bool(self.filesystem.get_file_info(self.path(name)).is_file)

    def read(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(self.path(name), compression=None) as stream:
            return bytes(stream.readall())

    def write(self, name: str, content: bytes | Buffer) -> None:
        if self._is_local:
            _write_atomically(Path(self.path(name)), content)
            return
        with self.filesystem.open_output_stream(self.path(name), compression=None) as stream:
            stream.write(content)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))

    def delete_older(self, name: str, age: timedelta) -> None:
        """Delete a sub-folder's old files. An age of zero deletes all, whatever the store's clock says."""
        for file_name, info in self.list(name).items():
            if not age or _is_older(info.mtime.timestamp(), age):
                self.delete(f"{name}/{file_name}")

    def delete_unfinished(self, age: timedelta) -> None:
        """Delete what killed writers left behind."""
        if not self._is_local:
            return
        for partial in Path(self.root).rglob(".*.partial"):
            with suppress(FileNotFoundError):
                if _is_older(partial.stat().st_mtime, age):
                    partial.unlink()

    def list(self, name: str = "", *, recursive: bool = False) -> dict[str, fs.FileInfo]:
        """Return what is in a sub-folder, by its name in that folder, in order. Unfinished files are left out."""
        base = self.path(name)
        selector = fs.FileSelector(base, allow_not_found=True, recursive=recursive)
        entries = {}
        for info in sorted(self.filesystem.get_file_info(selector), key=attrgetter("path")):
            if not info.base_name.startswith("."):
                relative_name = info.path[len(base) + 1 :]
                entries[relative_name] = info
        return entries


def _absolute(location: str) -> str:
    if "://" in location:
        return location
    return str(Path(location).expanduser().absolute())


def _without_secrets(location: str) -> str:
    without_query = location.partition("?")[0]
    return without_query.rpartition("@")[2]


def _is_older(modified_at: float, age: timedelta) -> bool:
    return time.time() - modified_at > age.total_seconds()


def _write_atomically(target: Path, content: bytes | Buffer) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(target)
    _sync_directory(target.parent)


def _sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
