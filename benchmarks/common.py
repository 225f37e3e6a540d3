"""What several benchmarks need: JSON Lines files, and Markdown tables."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def read_gzipped_lines(path: Path) -> list[Record]:
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def write_lines(path: Path, records: Iterable[object]) -> Path:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def print_header(*columns: str) -> None:
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: str) -> None:
    line = "|"
    for cell in cells:
        line += f" {cell} |" if cell else " |"
    print(line, flush=True)
