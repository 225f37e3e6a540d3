"""Follows the ledger of erased ids, for a process that runs for long."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from subtone_schemas.position import Position
from subtone_workers.core.records.order import is_erased
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.retry import retry_after_compaction
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.changes import ChangeWatch


class Erasure(NamedTuple):
    """A row of the ledger."""

    id: str
    position: Position
    noted_at: int
    """In microseconds. The rows of one write share it, and those of format 1 have 0."""


class Erasures:
    """One kind's ledger, as of the last `refresh`. Making one reads it for the first time."""

    def __init__(self, archive: Archive, kind: str) -> None:
        self._archive = archive
        self._table = tables.erasures(kind)
        self._watch = ChangeWatch(archive.ledger_mark(kind))
        self._files_read: set[str] = set()
        self._by_id: dict[str, list[Erasure]] = defaultdict(list)
        self._new: list[Erasure] = []
        self.listed_at = 0.0
        """All that was written before this time, in seconds, has been read."""
        self.refresh()

    def __iter__(self) -> Iterator[Erasure]:
        for erasures in self._by_id.values():
            yield from erasures

    def refresh(self) -> None:
        """Read the ledger's new files."""
        if not self._watch.may_have_changed():
            return
        try:
            retry_after_compaction(self._read_new_files)
        except OSError:
            self._watch.expire()
            raise

    def take_new(self) -> list[Erasure]:
        """Return those that were read since the last call."""
        new = self._new
        self._new = []
        return new

    def of(self, record_id: str) -> list[Position]:
        """Return the positions of a record's erasures."""
        return [erasure.position for erasure in self._by_id.get(record_id, ())]

    def covers(self, record_id: str, position: Position) -> bool:
        return record_id in self._by_id and is_erased(position, self.of(record_id))

    def _read_new_files(self) -> None:
        started_at = time.time()
        names = set(self._archive.files(self._table))
        for name in names - self._files_read:
            self._read_file(name)
        self._files_read = names
        self.listed_at = started_at

    def _read_file(self, name: str) -> None:
        keys = self._archive.keys(self._table, [name], ["noted_at"])
        ids = keys["id"].to_pylist()
        times = keys["noted_at"].fill_null(0).to_pylist()
        for erasure in map(Erasure, ids, tables.positions_of(keys), times):
            if erasure.position not in self.of(erasure.id):
                self._by_id[erasure.id].append(erasure)
                self._new.append(erasure)
