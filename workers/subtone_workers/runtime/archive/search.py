"""Finds the rows of given ids, which takes reading the keys of a whole table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.archive import selection
from subtone_workers.runtime.archive.ledger import rows_with_ids
from subtone_workers.runtime.archive.retry import retry_after_compaction
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.tables import Table

_MatchesByFile = dict[str, pa.Table | None]
"""Most files have no match, and even an empty table takes kilobytes."""


@dataclass
class _Searched:
    """The ids that one kind's tables were searched for, and their rows in each file."""

    ids: set[str] = field(default_factory=set)
    matches: dict[Table, _MatchesByFile] = field(default_factory=dict)


class IdSearch:
    """Files never change, so one is read again only when its kind is searched for a new id."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._by_kind: dict[str | None, _Searched] = defaultdict(_Searched)

    def keys(
        self, table: Table, names: Sequence[str], ids: set[str], damage: list[SubtoneError] | None = None
    ) -> pa.Table:
        """Return the keys of the rows of these ids, and of those asked for earlier. `names` are all the table's files.

        With `damage`, an unreadable file is noted and skipped.
        """
        searched = self._by_kind[table.erased_with]
        if not ids <= searched.ids:
            searched.ids |= ids
            searched.matches.clear()
        earlier = searched.matches.get(table, {})
        matches = {name: earlier[name] for name in names if name in earlier}
        searched.matches[table] = matches

        parts = [self.archive.keys(table, [])]
        for file_number, name in enumerate(names):
            try:
                if name not in matches:
                    matches[name] = self._read_matches(table, name, searched.ids)
            except SubtoneError as error:
                if damage is None:
                    raise
                damage.append(error)
                continue
            if matches[name] is not None:
                parts.append(_with_file_number(matches[name], file_number))
        return pa.concat_tables(parts)

    def surviving_ids(self, table: Table, ids: set[str]) -> set[str]:
        """Return those of the ids that have a version in the table which is not erased."""
        found = retry_after_compaction(lambda: self.keys(table, list(self.archive.files(table)), ids))
        erasures = self.archive.ledger(table.erased_with).of(ids)
        latest = selection.latest(table, rows_with_ids(found, ids), erasures)
        return set(latest["id"].to_pylist())

    def _read_matches(self, table: Table, name: str, ids: set[str]) -> pa.Table | None:
        matches = rows_with_ids(self.archive.keys(table, [name]), ids)
        if not len(matches):
            return None
        return matches


def _with_file_number(keys: pa.Table, file_number: int) -> pa.Table:
    file_numbers = pa.array(np.full(len(keys), file_number))
    return keys.set_column(keys.column_names.index("file"), "file", file_numbers)
