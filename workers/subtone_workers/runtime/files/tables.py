"""Reads tables as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.core.decoding.decoder import MAX_RECORD_BYTES, not_utf8, too_large
from subtone_workers.core.decoding.fields import text_in_cell
from subtone_workers.core.decoding.strays import column_key as column_key
from subtone_workers.runtime.files.copy_text import is_copy_text, unescaped
from subtone_workers.runtime.files.quoting import is_quoted
from subtone_workers.runtime.files.wordpress import with_our_names

LINES_ABOVE_HEADER = 50
_DELIMITERS = ",;\t|"
_LONGEST_HEADER = 20_000
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class HeaderCandidate:
    line: int
    cells: list[str]
    delimiter: str = ""


def name_columns(header: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Spell each column that we read as the decoder does."""
    spelling = {column_key(path.partition(".")[0]): path.partition(".")[0] for path in paths}
    spelling |= {column_key(path): path for path in paths}
    names = [spelling.get(column_key(name), name) for name in with_our_names(header, paths)]
    if repeated := [path for path in paths if names.count(path) > 1]:
        raise SubtoneError(f"two columns are named `{repeated[0]}`; rename or remove one")
    return names


def best_header(
    candidates: Iterable[HeaderCandidate], text_paths: Sequence[str], all_paths: Sequence[str]
) -> HeaderCandidate | None:
    """Return the one that names most of our columns. A general sniffer drops rows that it finds odd."""
    text_keys = {column_key(step) for path in text_paths for step in (path, path.partition(".")[0])}
    all_keys = text_keys | set(map(column_key, all_paths))
    best, best_rank = None, (0, 0, 0)
    for candidate in candidates:
        keys = {column_key(cell[:80]) for cell in with_our_names(candidate.cells, all_paths)}
        rank = (len(keys & all_keys), -candidate.line, len(candidate.cells))
        if keys & text_keys and rank > best_rank:
            best, best_rank = candidate, rank
    return best


def no_header(text_paths: Sequence[str]) -> SubtoneError:
    names = " or ".join(f"`{path}`" for path in text_paths)
    return SubtoneError(f"no header names a {names} column; rename the column, or map it in subtone.toml")


class Columns:
    """Turns the rows under one header into records."""

    def __init__(self, header: Sequence[str], text_paths: Sequence[str], all_paths: Sequence[str]) -> None:
        self.names = name_columns(header, all_paths)
        self._keys = [column_key(name) for name in header]
        self._text_names = [path for path in text_paths if path in self.names]
        # Offsets into a post count its leading spaces.
        self._unstripped = text_paths[-1] if "claims" in all_paths else None

    def is_header(self, cells: Sequence[Any]) -> bool:
        """Files that were joined repeat their header."""
        # Few rows get past this, which is much quicker than spelling a key.
        if cells and self._keys[0][:1] not in str(cells[0])[:80].lower():
            return False
        return all(column_key(str(cell)[:80]) == key for cell, key in zip(cells, self._keys, strict=False))

    def record(self, cells: Sequence[Any]) -> dict[str, Any]:
        """Return the cells that are not blank, and the text columns always. A blank row gives nothing."""
        record = {}
        for name, cell in zip(self.names, cells, strict=False):
            value = cell.strip() if isinstance(cell, str) else cell
            if value != "":
                record[name] = cell if name == self._unstripped else value
        if record:
            for name in self._text_names:
                record[name] = text_in_cell(record.get(name))
        return record


def read_csv(
    stream: IO[bytes], text_paths: Sequence[str], all_paths: Sequence[str], usual_delimiter: str = ","
) -> Iterator[tuple[int, Any]]:
    """Yield each row's line number, with the row as a mapping or the reason why it is bad."""
    lines = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="")
    csv.field_size_limit(2**31 - 1)
    top = list(islice(lines, LINES_ABOVE_HEADER))
    if top and "\0" in top[0]:
        raise SubtoneError("the file is not UTF-8 text; save it as CSV UTF-8")
    header = best_header(_header_candidates(top, usual_delimiter), text_paths, all_paths)
    if header is None:
        raise no_header(text_paths)
    columns = Columns(header.cells, text_paths, all_paths)
    rest: Iterator[str] = chain(top[header.line :], lines)
    has_quoting = header.delimiter != "\t" or '"' in top[header.line - 1]
    has_escapes = False
    if not has_quoting:
        has_quoting = is_quoted(rest, len(header.cells))
        lines.seek(0)
        has_escapes = not has_quoting and is_copy_text(lines)
        lines.seek(0)
        rest = islice(lines, header.line, None)
    quoting: Any = csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
    rows = csv.reader(rest, delimiter=header.delimiter, quoting=quoting, skipinitialspace=has_quoting, strict=True)
    while True:
        line = header.line + rows.line_num + 1
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error:
            reach = f"lines {line} to {header.line + rows.line_num}"
            yield line, BadRecordError("bad_row", f'{reach}: a quote is not closed, or not doubled ("") in its cell')
            continue
        if has_escapes:
            cells = list(map(unescaped, cells))
        if not columns.is_header(cells) and (record := _to_record(columns, cells, header.delimiter)):
            yield line, record


def _header_candidates(top: list[str], usual_delimiter: str) -> Iterator[HeaderCandidate]:
    for number, line in enumerate(top, 1):
        for delimiter in dict.fromkeys(usual_delimiter + _DELIMITERS):
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True))
            yield HeaderCandidate(number, cells, delimiter)


def _to_record(columns: Columns, cells: list[str], delimiter: str) -> dict[str, Any] | BadRecordError:
    width = len(columns.names)
    if width == 1 and len(cells) > 1 and any(map(str.strip, cells)):
        cells = [", ".join(map(str.strip, cells))]
    if any(map(str.strip, cells[width:])):
        detail = f"{len(cells)} cells under {width} columns; put text that holds {delimiter!r} in quotes"
        return BadRecordError("bad_row", detail)
    if sum(map(len, cells)) > MAX_RECORD_BYTES:
        return too_large()
    if not all(map(str.isascii, cells)) and any(map(_UNDECODED_BYTE.search, cells)):
        return not_utf8()
    return columns.record(cells)
