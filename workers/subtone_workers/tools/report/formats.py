"""Writes the report for programs and for spreadsheets."""

import csv
import io

import msgspec

from subtone_workers.tools.report.figures import Report, Row

_KEY_COLUMNS = ["outlet", "task", "label"]
_COLUMNS = _KEY_COLUMNS + [name for name in Row.__struct_fields__ if name not in _KEY_COLUMNS]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_json(report: Report) -> bytes:
    outlets = [_by_column(entry.row) for entry in report.entries]
    return msgspec.json.encode({"outlets": outlets, "alerts": report.alerts, "left_out": report.left_out}) + b"\n"


def as_csv(report: Report) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(_COLUMNS)
    # Quotes keep a name whole where the spreadsheet splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for entry in report.entries:
        values = _by_column(entry.row).values()
        writer.writerow(map(_csv_cell, values))
    return text.getvalue().encode()


def _by_column(row: Row) -> dict[str, object]:
    return {column: getattr(row, column) for column in _COLUMNS}


def _csv_cell(value: object) -> object:
    """Join a list, and escape text that a spreadsheet would run as a formula."""
    if isinstance(value, list):
        value = " ".join(value)
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
