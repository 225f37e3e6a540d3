"""Runs a contender's command, and measures what it used."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_CHECKOUT = Path(__file__).parents[2]
_LOG = "log.txt"
_OUTPUT = "output.txt"
_MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


class RunFailedError(Exception):
    """One contender has no result on one case. The others can go on."""


class Finished(NamedTuple):
    output: Path
    """Its standard output, until the next command in that folder."""
    seconds: float
    cpu_seconds: float
    megabytes: float


def run_measured(command: Sequence[object], folder: Path, variables: Mapping[str, str] | None = None) -> Finished:
    """Run in `folder`, where no settings file is, and without the caller's `SUBTONE_*` variables."""
    arguments = list(map(str, command))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SUBTONE_")}
    environment["PYTHONPATH"] = str(_CHECKOUT)
    environment.update(variables or {})
    with (folder / _OUTPUT).open("wb") as output, (folder / _LOG).open("a") as log:
        print("$", *arguments, file=log, flush=True)
        started = time.monotonic()
        process = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=output, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RunFailedError(f"exit status {process.returncode}; see {folder / _LOG}")
    return Finished(folder / _OUTPUT, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _MAXRSS_PER_MEGABYTE)
