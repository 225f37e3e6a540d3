"""Prints JSON and tables, in which users' text stays text."""

import re
import sys
from collections.abc import Iterable, Sequence

# C0 and C1 controls, and the marks that change the direction of text.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_PIPE_WIDTH = 250


def printable(text: object) -> str:
    """Replace control characters with a space, so that a user's text cannot steer the terminal."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(name, overflow="fold") for name in header]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        cells = [Text(_cell_text(cell)) for cell in row]
        table.add_row(*cells)
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    console = Console(width=width)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def _cell_text(cell: object) -> str:
    if cell is None:
        return ""
    return printable(cell)
