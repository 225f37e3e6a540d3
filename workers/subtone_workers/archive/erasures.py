"""Follows the ledger of erased ids, for a process that runs for long."""

from contextlib import suppress

from subtone_schemas.events import Kind
from subtone_schemas.labeled import supersedes
from subtone_workers.archive import tables
from subtone_workers.archive.store import Archive
from subtone_workers.archive.tables import Position


class Erasures:
    def __init__(self, archive: Archive, kind: Kind) -> None:
        self._archive, self._table = archive, tables.erasures(kind)
        self._read: set[str] = set()
        self._latest: dict[str, Position] = {}

    def refresh(self) -> dict[str, Position]:
        """Read the ledger's new files, and return the erasures that were not yet known."""
        names, news = set(self._archive.files(self._table)), {}
        for name in names - self._read:
            # A file that was merged away is found in its new place next time.
            with suppress(FileNotFoundError):
                keys = self._archive.keys(self._table, [name])
                for record_id, at in zip(keys["id"].to_pylist(), tables.positions_of(keys), strict=True):
                    if not self.covers(record_id, at):
                        self._latest[record_id] = news[record_id] = at
        self._read = names
        return news

    def covers(self, record_id: str, position: Position) -> bool:
        erased = self._latest.get(record_id)
        return erased is not None and supersedes((*erased, ""), (*position, ""))
