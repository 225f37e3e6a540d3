"""Reads Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.decoding.paths import RecordPaths
from subtone_workers.runtime.files.columns import LINES_ABOVE_HEADER, Columns, Header, best_header, no_header
from subtone_workers.runtime.files.records import FileRecord

log = logging.getLogger(__name__)
_LARGEST_EXACT_NUMBER = 1e15


@dataclass(frozen=True)
class _Sheet:
    number: int
    rows: list[list[Any]]


def read_workbook(path: Path, paths: RecordPaths) -> Iterator[FileRecord]:
    """Yield the rows of each visible sheet that has a text column."""
    sheets = _load_visible_sheets(path)
    unread_sheets = []
    for sheet in sheets:
        header = best_header(_header_candidates(sheet), paths)
        if header is None:
            unread_sheets.append(sheet)
            continue
        prefix = f"sheet {sheet.number}, " if len(sheets) > 1 else ""
        for position, record in _read_sheet(sheet, header, paths):
            yield prefix + position, record

    if len(unread_sheets) == len(sheets):
        raise no_header(paths)
    for sheet in unread_sheets:
        log.warning("%s, sheet %d has no text column, and is not read", path, sheet.number)


def _load_visible_sheets(path: Path) -> list[_Sheet]:
    """Return the visible sheets that have any rows."""
    sheets = []
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for number, metadata in enumerate(workbook.sheets_metadata, 1):
                if metadata.typ != SheetTypeEnum.WorkSheet or metadata.visible != SheetVisibleEnum.Visible:
                    continue
                cells = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                rows = cells.to_python(skip_empty_area=False)
                if rows:
                    sheets.append(_Sheet(number, rows))
    except CalamineError as error:
        problem = f"the workbook cannot be read ({type(error).__name__})"
        raise SubtoneError(f"{problem}; save the sheet as CSV UTF-8, or as a workbook with no password") from None
    return sheets


def _header_candidates(sheet: _Sheet) -> Iterator[Header]:
    for row_number, cells in enumerate(sheet.rows[:LINES_ABOVE_HEADER], 1):
        yield Header(row_number, list(map(str, cells)))


def _read_sheet(sheet: _Sheet, header: Header, paths: RecordPaths) -> Iterator[FileRecord]:
    columns = Columns(header.cells, paths)
    for row_number, cells in enumerate(sheet.rows[header.line :], header.line + 1):
        if columns.is_repeated_header(cells):
            continue
        record = columns.record(list(map(_restore_integer, cells)))
        if record:
            yield f"row {row_number}", record


def _restore_integer(cell: Any) -> Any:
    """Return 12 for the 12.0 that a workbook stores."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_EXACT_NUMBER:
        return int(cell)
    return cell
