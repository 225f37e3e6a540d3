"""Finds the rows of given ids, which takes reading the keys of a whole table."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.archive import selection
from subtone_workers.runtime.archive.retry import retry_after_compaction
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.tables import Table


class IdSearch:
    """Searches for one set of ids. Files never change, so each is read once however often it is asked about."""

    def __init__(self, archive: Archive, ids: pa.Array) -> None:
        self.archive = archive
        self.ids = ids
        self._matches_by_file: dict[str, pa.Table] = {}

    @classmethod
    def of_ledgers(cls, archive: Archive, ledgers: Iterable[pa.Table]) -> "IdSearch":
        """Search for the ids that these ledgers erase."""
        chunks = []
        for ledger in ledgers:
            chunks += ledger["id"].chunks
        return cls(archive, pa.chunked_array(chunks, pa.string()).combine_chunks())

    def keys(self, table: Table, names: Sequence[str], damage: list[SubtoneError] | None = None) -> pa.Table:
        """Return the keys of the ids' rows in these files. With `damage`, an unreadable file is noted and skipped."""
        parts = [self.archive.keys(table, [])]
        for file_number, name in enumerate(names):
            try:
                matches = self._matches_in(table, name)
            except SubtoneError as error:
                if damage is None:
                    raise
                damage.append(error)
            else:
                parts.append(_with_file_number(matches, file_number))
        return pa.concat_tables(parts)

    def surviving_ids(self, table: Table) -> set[str]:
        """Return the ids that have a version in the table which is not erased."""
        keys = retry_after_compaction(lambda: self.keys(table, list(self.archive.files(table))))
        latest = selection.latest(table, keys, self.archive.ledger(table.erased_with))
        return set(latest["id"].to_pylist())

    def _matches_in(self, table: Table, name: str) -> pa.Table:
        if name not in self._matches_by_file:
            keys = self.archive.keys(table, [name])
            self._matches_by_file[name] = keys.filter(pc.is_in(keys["id"], self.ids))
        return self._matches_by_file[name]


def _with_file_number(keys: pa.Table, file_number: int) -> pa.Table:
    file_numbers = pa.array(np.full(len(keys), file_number))
    return keys.set_column(keys.column_names.index("file"), "file", file_numbers)
