"""Tells whether tab-separated text quotes its cells, as spreadsheets do, or not, as databases and scripts do."""

import csv
from collections.abc import Iterable, Iterator


def is_quoted(lines: Iterable[str], columns: int) -> bool:
    """Weigh the rows that only a writer that quotes would write against those that it never would."""
    row_lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line

    rows = csv.reader(remembered(), delimiter="\t", strict=True)
    evidence = 0
    while True:
        try:
            evidence += _evidence(next(rows), row_lines, columns)
        except StopIteration:
            return evidence > 0
        except csv.Error:
            evidence -= 1
        row_lines.clear()


def _evidence(cells: list[str], lines: list[str], columns: int) -> int:
    if '"' not in lines[0]:
        return 0
    if len(lines) > 1:
        filled = [line for line in lines if line.strip()]
        are_whole_rows = all(line.count("\t") == columns - 1 for line in filled)
        return -1 if are_whole_rows or len(cells) > columns else 1
    typed = lines[0].rstrip("\r\n").split("\t")
    if len(typed) != len(cells):
        return -1 if len(typed) == columns else 1
    if any('"' in cell and not cell.startswith('"') for cell in typed):
        return -1
    return int(any('"' in cell for cell in cells))
