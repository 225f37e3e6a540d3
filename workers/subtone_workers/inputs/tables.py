"""Reads CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.inputs.decoder import MAX_RECORD_BYTES, not_utf8, too_large

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_LONGEST_HEADER = 20_000
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def column_key(name: str) -> str:
    """Make `Published At`, ` published-at` and `publishedAt` the same column."""
    return re.sub(r"[\W_]+", "", name).lower()


def name_columns(header: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Spell each column that we read as the decoder does."""
    spelling = {column_key(path.partition(".")[0]): path.partition(".")[0] for path in paths}
    spelling |= {column_key(path): path for path in paths}
    names = [spelling.get(column_key(name), name) for name in header]
    if repeated := [path for path in paths if names.count(path) > 1]:
        raise SubtoneError(f"two columns are named `{repeated[0]}`; rename or remove one")
    return names


def read_csv(stream: IO[bytes], text_paths: Sequence[str], all_paths: Sequence[str]) -> Iterator[tuple[int, Any]]:
    """Yield each row's line number, with the row as a mapping or the reason why it is bad."""
    lines = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="")
    csv.field_size_limit(2**31 - 1)
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    skipped, delimiter, header = _find_header(top, text_paths, all_paths)
    rows = csv.reader(chain(top[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    header_keys = list(map(column_key, header))
    # Offsets into a post count its leading spaces.
    unstripped = header.index(text_paths[1]) if "claims" in all_paths and text_paths[1] in header else None
    while True:
        line = skipped + rows.line_num + 1
        try:
            cells = [cell if number == unstripped else cell.strip() for number, cell in enumerate(next(rows))]
        except StopIteration:
            return
        except csv.Error:
            reach = f"lines {line} to {skipped + rows.line_num}"
            yield line, BadRecordError("bad_row", f'{reach}: a quote is not closed, or not doubled ("") in its cell')
            continue
        # Files that were joined repeat their header.
        if any(cells) and not all(column_key(cell[:80]) == key for cell, key in zip(cells, header_keys, strict=False)):
            yield line, _to_record(header, [", ".join(cells)] if len(header) == 1 else cells, delimiter)


def _find_header(top: list[str], text_paths: Sequence[str], all_paths: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the line and delimiter that name most of our columns. A general sniffer drops rows that it finds odd."""
    if any("\0" in line for line in top[:1]):
        raise SubtoneError("the file is not UTF-8 text; save it as CSV UTF-8")
    text_keys, all_keys = set(map(column_key, text_paths)), set(map(column_key, all_paths))
    candidates = []
    for number, line in enumerate(top, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True))
            if text_keys & (keys := set(map(column_key, cells))):
                candidates.append(((len(keys & all_keys), -number, len(cells)), number, delimiter, cells))
    if not candidates:
        names = " or ".join(f"`{path}`" for path in text_paths)
        raise SubtoneError(f"no header names a {names} column; rename the column, or map it in subtone.toml")
    _, number, delimiter, cells = max(candidates, key=lambda candidate: candidate[0])
    return number, delimiter, name_columns(cells, all_paths)


def _to_record(header: list[str], cells: list[str], delimiter: str) -> dict[str, str] | BadRecordError:
    if any(cells[len(header) :]):
        detail = f"{len(cells)} cells under {len(header)} columns; put text that holds {delimiter!r} in quotes"
        return BadRecordError("bad_row", detail)
    if sum(map(len, cells)) > MAX_RECORD_BYTES:
        return too_large()
    if any(not cell.isascii() and _UNDECODED_BYTE.search(cell) for cell in cells):
        return not_utf8()
    return {name: cell for name, cell in zip(header, cells, strict=False) if cell}
