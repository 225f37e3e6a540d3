"""Follows the ledger of erased ids, for a process that runs for long."""

from collections import defaultdict
from contextlib import suppress

from subtone_schemas.position import Position
from subtone_workers.core.records.order import is_erased
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive


class Erasures:
    def __init__(self, archive: Archive, kind: str) -> None:
        self._archive = archive
        self._table = tables.erasures(kind)
        self._files_read: set[str] = set()
        self._by_id: dict[str, list[Position]] = defaultdict(list)

    def refresh(self) -> list[str]:
        """Read the ledger's new files, and return the ids that have a new erasure."""
        names = set(self._archive.files(self._table))
        news = []
        for name in names - self._files_read:
            # A file that was merged away is found in its new place next time.
            with suppress(FileNotFoundError):
                keys = self._archive.keys(self._table, [name])
                for record_id, position in zip(keys["id"].to_pylist(), tables.positions_of(keys), strict=True):
                    if position not in self._by_id[record_id]:
                        self._by_id[record_id].append(position)
                        news.append(record_id)
        self._files_read = names
        return news

    def of(self, record_id: str) -> list[Position]:
        return self._by_id.get(record_id, [])

    def covers(self, record_id: str, position: Position) -> bool:
        return record_id in self._by_id and is_erased(position, self._by_id[record_id])
