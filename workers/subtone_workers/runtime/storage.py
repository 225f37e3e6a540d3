"""A folder on a local disk or in S3, in which a file appears whole and durable or not at all."""

import os
import time
import uuid
from contextlib import suppress
from datetime import timedelta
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
            uri = location if "://" in location else str(Path(location).expanduser().absolute())
            self.filesystem, root = fs.FileSystem.from_uri(uri)
        except (ArrowInvalid, OSError) as error:
            raise SubtoneError(
                f"cannot open {location.partition('?')[0].rpartition('@')[2]}: {type(error).__name__}"
            ) from None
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
        if not self._is_local:
            with self.filesystem.open_output_stream(self.path(name), compression=None) as stream:
                stream.write(content)
            return
        target = Path(self.path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
        directory = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))

    def delete_older(self, name: str, age: timedelta) -> None:
        for each, info in self.list(name).items():
            if not age or time.time() - info.mtime.timestamp() > age.total_seconds():
                self.delete(f"{name}/{each}")

    def delete_unfinished(self, age: timedelta) -> None:
        """Delete what killed writers left behind."""
        for partial in Path(self.root).rglob(".*.partial") if self._is_local else ():
            with suppress(FileNotFoundError):
                if time.time() - partial.stat().st_mtime > age.total_seconds():
                    partial.unlink()

    def list(self, name: str = "", *, recursive: bool = False) -> dict[str, fs.FileInfo]:
        """Return what is in a sub-folder, by its name in that folder, in order. Unfinished files are left out."""
        base = self.path(name)
        found = self.filesystem.get_file_info(fs.FileSelector(base, allow_not_found=True, recursive=recursive))
        finished = (info for info in found if not info.base_name.startswith("."))
        return {info.path[len(base) + 1 :]: info for info in sorted(finished, key=lambda info: info.path)}
