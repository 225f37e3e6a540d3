"""Reads CSV and TSV as people, spreadsheets and databases save them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO, Any

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.core.decoding.parsing import not_utf8, too_large
from subtone_workers.core.decoding.paths import RecordPaths
from subtone_workers.core.decoding.shortcut import MAX_RECORD_BYTES
from subtone_workers.runtime.files.columns import LINES_ABOVE_HEADER, Columns, Header, best_header, no_header
from subtone_workers.runtime.files.copy_text import is_copy_text, unescape
from subtone_workers.runtime.files.quoting import is_quoted
from subtone_workers.runtime.files.records import FileRecord

_DELIMITERS = ",;\t|"
_LONGEST_HEADER = 20_000
_LARGEST_FIELD_SIZE_LIMIT = 2**31 - 1
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class _Dialect:
    has_quoting: bool
    has_escapes: bool = False
    skips_initial_space: bool = True
    """Whether a space after a delimiter is padding, so that a quote may follow it. It needs `has_quoting`."""


def read_delimited(stream: IO[bytes], paths: RecordPaths, usual_delimiter: str) -> Iterator[FileRecord]:
    """Yield each row as a mapping, or the reason why it is bad."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="")
    csv.field_size_limit(_LARGEST_FIELD_SIZE_LIMIT)

    top_lines = list(islice(text, LINES_ABOVE_HEADER))
    if top_lines and "\0" in top_lines[0]:
        raise SubtoneError("the file is not UTF-8 text; save it as CSV UTF-8")
    header = best_header(_header_candidates(top_lines, usual_delimiter), paths)
    if header is None:
        raise no_header(paths)
    columns = Columns(header.cells, paths)

    header_text = top_lines[header.line - 1]
    lines: Iterator[str] = chain(top_lines[header.line :], text)
    dialect = _Dialect(has_quoting=True)
    if header.delimiter == "\t" and '"' not in header_text:
        dialect = _detect_tsv_dialect(text, header)
        lines = _lines_below(header, text)

    # The offsets of claims count a post's leading spaces, which most writers do not put in quotes.
    is_padded = f"{header.delimiter} " in header_text
    if paths.claims in columns.names and not is_padded:
        dialect = replace(dialect, skips_initial_space=False)
    yield from _read_rows(lines, header, columns, dialect)


def _header_candidates(top_lines: list[str], usual_delimiter: str) -> Iterator[Header]:
    delimiters = dict.fromkeys(usual_delimiter + _DELIMITERS)
    for line_number, line in enumerate(top_lines, 1):
        for delimiter in delimiters:
            rows = csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)
            yield Header(line_number, next(rows), delimiter)


def _detect_tsv_dialect(text: IO[str], header: Header) -> _Dialect:
    """Read the whole file, since its first quote or null may come late."""
    if is_quoted(_lines_below(header, text), len(header.cells)):
        return _Dialect(has_quoting=True)
    text.seek(0)
    return _Dialect(has_quoting=False, has_escapes=is_copy_text(text))


def _lines_below(header: Header, text: IO[str]) -> Iterator[str]:
    text.seek(0)
    return islice(text, header.line, None)


def _read_rows(lines: Iterator[str], header: Header, columns: Columns, dialect: _Dialect) -> Iterator[FileRecord]:
    if dialect.has_quoting:
        rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=dialect.skips_initial_space, strict=True)
    else:
        rows = csv.reader(lines, delimiter=header.delimiter, quoting=csv.QUOTE_NONE, strict=True)

    # A `for` loop could not go on after a row that the reader refuses.
    while True:
        first_line = header.line + rows.line_num + 1
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error:
            yield f"line {first_line}", _bad_quote(first_line, header.line + rows.line_num)
            continue

        if dialect.has_escapes:
            cells = list(map(unescape, cells))
        if columns.is_repeated_header(cells):
            continue
        record = _to_record(columns, cells, header.delimiter)
        if record:
            yield f"line {first_line}", record


def _bad_quote(first_line: int, last_line: int) -> BadRecordError:
    detail = f'lines {first_line} to {last_line}: a quote is not closed, or not doubled ("") in its cell'
    return BadRecordError("bad_row", detail)


def _to_record(columns: Columns, cells: list[str], delimiter: str) -> dict[str, Any] | BadRecordError:
    width = len(columns.names)
    if len(cells) > width:
        if width == 1 and _has_content(cells):
            # The text of a single column needs no quotes around its commas.
            cells = [", ".join(map(str.strip, cells))]
        elif _has_content(cells[width:]):
            detail = f"{len(cells)} cells under {width} columns; put text that holds {delimiter!r} in quotes"
            return BadRecordError("bad_row", detail)

    if sum(map(len, cells)) > MAX_RECORD_BYTES:
        return too_large()
    is_ascii = all(map(str.isascii, cells))
    if not is_ascii and any(map(_UNDECODED_BYTE.search, cells)):
        return not_utf8()
    return columns.record(cells)


def _has_content(cells: list[str]) -> bool:
    return any(map(str.strip, cells))
