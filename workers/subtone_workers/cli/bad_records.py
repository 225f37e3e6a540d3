"""How a command reports the records that it could not use."""

import sys
from pathlib import Path
from typing import Self

import typer


class BadRecords:
    """Reports a file's bad records as they come, and makes the command end with status 1 if there were any."""

    def __init__(self, path: Path | None = None) -> None:
        self._prefix = _prefix_for(path)
        self._has_reported = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._has_reported and error_type is None:
            raise typer.Exit(1)

    def report(self, position: str, error: Exception) -> None:
        self._has_reported = True
        print(f"{self._prefix}{position}: {error}", file=sys.stderr)


def _prefix_for(path: Path | None) -> str:
    if path is None:
        return ""
    if path == Path("-"):
        return "standard input, "
    return f"{path}, "
