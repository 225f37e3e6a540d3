"""Starts a command as a process. Benchmarks start a fresh one, and tests may pass a launcher that forks."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple


class Streams(NamedTuple):
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]


# Starts a command, given its environment, working folder and streams.
Launcher = Callable[[Sequence[str], Mapping[str, str], Path, Streams], subprocess.Popen[bytes]]


def launch_fresh(
    command: Sequence[str], environment: Mapping[str, str], folder: Path, streams: Streams
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command, env=environment, cwd=folder, stdin=streams.stdin, stdout=streams.stdout, stderr=streams.stderr
    )


def run_to_end(
    launch: Launcher, command: Sequence[str], environment: Mapping[str, str], folder: Path, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run a command with `stdin` piped in, and capture its output."""
    read_end, write_end = os.pipe()
    with (
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
        os.fdopen(write_end, "wb", buffering=0) as pipe,
    ):
        with os.fdopen(read_end, "rb") as piped_input:
            process = launch(command, environment, folder, Streams(piped_input, stdout, stderr))
        try:
            with suppress(BrokenPipeError):
                pipe.write(stdin.encode())
            pipe.close()
            status = process.wait()
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, status, _text_of(stdout), _text_of(stderr))


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode().replace("\r\n", "\n")
