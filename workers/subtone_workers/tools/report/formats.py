"""Writes the report for programs and for spreadsheets."""

import csv
import io

import msgspec

from subtone_workers.tools.report.figures import Report, Row

_NAMES = ("outlet", "task", "label")
_COLUMNS = (*_NAMES, *(name for name in Row.__struct_fields__ if name not in _NAMES))
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_json(report: Report) -> bytes:
    outlets = [{name: getattr(entry.row, name) for name in _COLUMNS} for entry in report.entries]
    return msgspec.json.encode({"outlets": outlets, "alerts": report.alerts, "left_out": report.left_out}) + b"\n"


def as_csv(report: Report) -> bytes:
    text = io.StringIO()
    rows = ([_cell(getattr(entry.row, name)) for name in _COLUMNS] for entry in report.entries)
    # Quotes keep a name whole where the spreadsheet splits at semicolons.
    csv.writer(text).writerow(_COLUMNS)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if not isinstance(value, str | list):
        return value
    text = value if isinstance(value, str) else " ".join(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
