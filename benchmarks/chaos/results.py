"""Reads what the roles left behind, as a user would, and a little at a time."""

import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.parquet as pq

from benchmarks.chaos.checks import Letter, Output, Row
from benchmarks.programs import ask
from benchmarks.rig import SUBTONE, Rig

_DOCUMENTS_A_REQUEST = 5000
_decode = msgspec.json.Decoder().decode


def outputs(rig: Rig, topic: str) -> Iterator[Output]:
    for message in rig.stream(topic):
        yield Output(message.key() or b"", message.value())


def letters(rig: Rig) -> Iterator[Letter]:
    for message in rig.stream(rig.topics.dead_letter):
        headers: dict[str, Any] = dict(message.headers() or ())
        role = headers["subtone.group"].decode().removeprefix(f"{rig.group}-")
        yield Letter(message.value() or b"", role)


def exported(rig: Rig, *arguments: str) -> Iterator[Row]:
    command = [*SUBTONE, "archive", "export", *arguments]
    with subprocess.Popen(command, env=rig.environment, cwd=rig.folder, stdout=subprocess.PIPE) as export:
        yield from map(_decode, export.stdout or ())
    if export.returncode:
        raise subprocess.CalledProcessError(export.returncode, command)


def archived_titles(rig: Rig) -> Iterator[list[str]]:
    """Read the files themselves, since an export hides what is erased. Upkeep may raise `FileNotFoundError`."""
    archive = Path(rig.environment["SUBTONE_HOME"]) / "archive"
    for path in [*archive.glob("raw/**/*.parquet"), *archive.glob("labeled/**/*.parquet")]:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(columns=["title"]):
                yield batch["title"].to_pylist()


def documents(index_url: str, ids: Sequence[str]) -> Iterator[Row]:
    for start in range(0, len(ids), _DOCUMENTS_A_REQUEST):
        yield from ask(f"{index_url}/_mget", "POST", {"ids": ids[start : start + _DOCUMENTS_A_REQUEST]})["docs"]
