"""Reads Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.files.tables import LINES_ABOVE_HEADER, Columns, HeaderCandidate, best_header, no_header

log = logging.getLogger(__name__)
_LARGEST_EXACT_NUMBER = 1e15


def read_workbook(path: Path, text_paths: Sequence[str], all_paths: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yield the rows of each visible sheet that has a text column, with their positions."""
    sheets = _visible_sheets(path)
    unread = []
    for number, rows in sheets.items():
        top = enumerate(rows[:LINES_ABOVE_HEADER], 1)
        candidates = (HeaderCandidate(line, list(map(str, cells))) for line, cells in top)
        header = best_header(candidates, text_paths, all_paths)
        if header is None:
            unread.append(number)
            continue
        columns = Columns(header.cells, text_paths, all_paths)
        sheet = f"sheet {number}, " if len(sheets) > 1 else ""
        for line, cells in enumerate(rows[header.line :], header.line + 1):
            if not columns.is_header(cells) and (record := columns.record(list(map(_as_typed, cells)))):
                yield f"{sheet}row {line}", record
    if len(unread) == len(sheets):
        raise no_header(text_paths)
    for number in unread:
        log.warning("%s, sheet %d has no text column, and is not read", path, number)


def _visible_sheets(path: Path) -> dict[int, list[list[Any]]]:
    """Return the rows of each sheet that has any, by its number."""
    sheets: dict[int, list[list[Any]]] = {}
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for number, sheet in enumerate(workbook.sheets_metadata, 1):
                is_shown = sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
                if not is_shown:
                    continue
                cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                if rows := cells.to_python(skip_empty_area=False):
                    sheets[number] = rows
    except CalamineError as error:
        problem = f"the workbook cannot be read ({type(error).__name__})"
        raise SubtoneError(f"{problem}; save the sheet as CSV UTF-8, or as a workbook with no password") from None
    return sheets


def _as_typed(cell: Any) -> Any:
    """A workbook stores 12 as 12.0."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_EXACT_NUMBER
    return int(cell) if is_whole else cell
