"""Finds a table's header, and turns the rows under it into records. It serves every format that has columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.decoding.aliases import LONGEST_NAME, column_key
from subtone_workers.core.decoding.paths import RecordPaths, first_step
from subtone_workers.core.decoding.readers import text_in_cell
from subtone_workers.runtime.files.wordpress import rename_wordpress_columns

LINES_ABOVE_HEADER = 50


@dataclass(frozen=True)
class Header:
    """A row that is, or may be, a table's header."""

    line: int
    cells: list[str]
    delimiter: str = ""


class Columns:
    """Turns the rows under one header into records."""

    def __init__(self, header: Sequence[str], paths: RecordPaths) -> None:
        self.names = name_columns(header, paths)
        self._header_keys = list(map(column_key, header))
        self._text_columns = [path for path in paths.text if path in self.names]
        # Offsets into a post count its leading spaces.
        self._unstripped_column = paths.body[0] if paths.claims else None

    def is_repeated_header(self, cells: Sequence[Any]) -> bool:
        """Tell whether a row is the header again, as in files that were joined."""
        # Few rows get past this, which is much quicker than spelling a key.
        first_letter = self._header_keys[0][:1]
        if cells and first_letter not in str(cells[0])[:LONGEST_NAME].lower():
            return False
        keys = map(key_of, map(str, cells))
        return all(key == header_key for key, header_key in zip(keys, self._header_keys, strict=False))

    def record(self, cells: Sequence[Any]) -> dict[str, Any]:
        """Return the cells that are not blank, and the text columns always. A blank row gives nothing."""
        record = {}
        for name, cell in zip(self.names, cells, strict=False):
            value = cell
            if isinstance(cell, str):
                value = cell.strip()
            if value == "":
                continue
            if name == self._unstripped_column:
                value = cell
            record[name] = value

        if record:
            for name in self._text_columns:
                record[name] = text_in_cell(record.get(name))
        return record


def name_columns(header: Sequence[str], paths: RecordPaths) -> list[str]:
    """Spell each column that we read as the decoder does."""
    spelling_by_key = {}
    # A whole path comes last, so that it wins over the first step of another.
    for spelling in (*map(first_step, paths.all), *paths.all):
        spelling_by_key[column_key(spelling)] = spelling

    names = []
    for name in rename_wordpress_columns(header, paths):
        names.append(spelling_by_key.get(column_key(name), name))
    for path in paths.all:
        if names.count(path) > 1:
            raise SubtoneError(f"two columns are named `{path}`; rename or remove one")
    return names


def best_header(candidates: Iterable[Header], paths: RecordPaths) -> Header | None:
    """Return the candidate that names most of our columns. A general sniffer drops rows that it finds odd."""
    if not paths.text:
        return _first_header(candidates)
    text_keys = text_column_keys(paths)
    our_keys = text_keys.union(map(column_key, paths.all))

    best = None
    best_rank = (0, 0, 0)
    for candidate in candidates:
        keys = set(map(key_of, rename_wordpress_columns(candidate.cells, paths)))
        if keys.isdisjoint(text_keys):
            continue
        # In a tie the earlier line wins, and then the delimiter that gives more columns.
        rank = (len(keys & our_keys), -candidate.line, len(candidate.cells))
        if rank > best_rank:
            best = candidate
            best_rank = rank
    return best


def _first_header(candidates: Iterable[Header]) -> Header | None:
    """With no paths to look for, take the first row that has several names, or else the first that has one."""
    filled = [header for header in candidates if _names_in(header)]
    # In a file of one column, a text with a comma would pass for several names.
    wide = [header for header in filled if len(_names_in(header)) > 1 and not _has_sentence(header)]
    return min(wide or filled, key=lambda header: (header.line, -len(header.cells)), default=None)


def _names_in(header: Header) -> list[str]:
    return [cell for cell in header.cells if cell.strip()]


def _has_sentence(header: Header) -> bool:
    """Tell prose that was split at its commas from a row of names."""
    names = _names_in(header)
    return header.delimiter == "," and all(name.startswith(" ") for name in names[1:]) and " " in names[0].strip()


def no_header(paths: RecordPaths) -> SubtoneError:
    problem = f"no header names a {paths.quoted_text_paths} column"
    return SubtoneError(f"{problem}; rename the column, or {paths.advice.no_text_column}")


def text_column_keys(paths: RecordPaths) -> set[str]:
    """Return the keys of the columns that may hold text. A nested path may be one column, or lead into one."""
    names = [*paths.text, *map(first_step, paths.text)]
    return set(map(column_key, names))


def key_of(name: str) -> str:
    """As `column_key`, for a name that comes from a file, and so may be a whole text."""
    return column_key(name[:LONGEST_NAME])
