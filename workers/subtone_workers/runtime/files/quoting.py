"""Tells whether tab-separated text quotes its cells, as spreadsheets do, or not, as databases and scripts do."""

import csv
from collections.abc import Iterable, Iterator

_FOR_QUOTING = 1
_NO_EVIDENCE = 0
_AGAINST_QUOTING = -1


def is_quoted(lines: Iterable[str], column_count: int) -> bool:
    """Weigh the rows that only a writer that quotes would write against those that it never would."""
    lines_of_row: list[str] = []

    def recorded_lines() -> Iterator[str]:
        for line in lines:
            lines_of_row.append(line)
            yield line

    rows = csv.reader(recorded_lines(), delimiter="\t", strict=True)
    evidence = _NO_EVIDENCE
    while True:
        try:
            cells = next(rows)
        except StopIteration:
            return evidence > _NO_EVIDENCE
        except csv.Error:
            evidence += _AGAINST_QUOTING
        else:
            evidence += _evidence_of_row(cells, lines_of_row, column_count)
        lines_of_row.clear()


def _evidence_of_row(cells: list[str], lines: list[str], column_count: int) -> int:
    """Compare a row's cells, as they are read with quoting, with the lines that they came from."""
    if '"' not in lines[0]:
        return _NO_EVIDENCE
    if len(lines) == 1:
        return _evidence_of_line(cells, lines[0], column_count)

    filled_lines = filter(str.strip, lines)
    is_each_line_a_row = all(line.count("\t") == column_count - 1 for line in filled_lines)
    if is_each_line_a_row or len(cells) > column_count:
        return _AGAINST_QUOTING
    return _FOR_QUOTING


def _evidence_of_line(cells: list[str], line: str, column_count: int) -> int:
    raw_cells = line.rstrip("\r\n").split("\t")
    has_tab_in_quotes = len(raw_cells) != len(cells)
    if has_tab_in_quotes:
        if len(raw_cells) == column_count:
            return _AGAINST_QUOTING
        return _FOR_QUOTING

    has_quote_in_bare_cell = any('"' in cell and not cell.startswith('"') for cell in raw_cells)
    if has_quote_in_bare_cell:
        return _AGAINST_QUOTING
    has_doubled_quote = '"' in "".join(cells)
    if has_doubled_quote:
        return _FOR_QUOTING
    return _NO_EVIDENCE
