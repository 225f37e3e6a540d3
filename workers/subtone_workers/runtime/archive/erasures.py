"""Follows the ledger of erased ids, for a process that runs for long."""

from collections import defaultdict
from contextlib import suppress

from subtone_schemas.position import Position
from subtone_workers.core.records.order import is_erased
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive


class Erasures:
    """One kind's ledger, as of the last `refresh`. Making one reads it for the first time."""

    def __init__(self, archive: Archive, kind: str) -> None:
        self._archive = archive
        self._table = tables.erasures(kind)
        self._files_read: set[str] = set()
        self._positions_by_id: dict[str, list[Position]] = defaultdict(list)
        self.new_ids: set[str] = set()
        """The ids that have gained an erasure since `take_new_ids` was last called."""
        self.refresh()

    def refresh(self) -> None:
        """Read the ledger's new files."""
        names = set(self._archive.files(self._table))
        for name in names - self._files_read:
            # A file that was merged away is found in its new place next time.
            with suppress(FileNotFoundError):
                self._read_file(name)
        self._files_read = names

    def take_new_ids(self) -> set[str]:
        new_ids = self.new_ids
        self.new_ids = set()
        return new_ids

    def of(self, record_id: str) -> list[Position]:
        """Return the positions of a record's erasures."""
        return self._positions_by_id.get(record_id, [])

    def covers(self, record_id: str, position: Position) -> bool:
        return record_id in self._positions_by_id and is_erased(position, self._positions_by_id[record_id])

    def _read_file(self, name: str) -> None:
        keys = self._archive.keys(self._table, [name])
        for record_id, position in zip(keys["id"].to_pylist(), tables.positions_of(keys), strict=True):
            known_positions = self._positions_by_id[record_id]
            if position not in known_positions:
                known_positions.append(position)
                self.new_ids.add(record_id)
