"""Holds a kind's erasures in memory, so that each file of the ledger is read once."""

import threading
from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc


class Ledger:
    """The erasures as of the last `refresh`. Threads may share it."""

    def __init__(self, no_keys: pa.Table) -> None:
        self._no_keys = no_keys
        self._keys_by_file: dict[str, pa.Table] = {}
        self._lock = threading.Lock()
        self.keys = no_keys
        self.ids: set[str] = set()
        """Only ever grows."""

    def refresh(self, list_files: Callable[[], Iterable[str]], read_keys: Callable[[str], pa.Table]) -> None:
        # The listing is inside the lock, or an older one could take the place of a newer.
        with self._lock:
            names = list(list_files())
            for name in names:
                if name not in self._keys_by_file:
                    keys = read_keys(name)
                    self.ids.update(keys["id"].to_pylist())
                    self._keys_by_file[name] = keys
            self._keys_by_file = {name: self._keys_by_file[name] for name in names}
            self.keys = pa.concat_tables([self._no_keys, *self._keys_by_file.values()])

    def of(self, ids: set[str]) -> pa.Table:
        """Return the keys of these ids' erasures."""
        return rows_with_ids(self.keys, ids)


def rows_with_ids(rows: pa.Table, ids: set[str]) -> pa.Table:
    # Arrow hashes all the ids anew for each table, so a long ledger is first cut down to those that occur.
    if len(ids) > len(rows):
        ids = ids.intersection(rows["id"].to_pylist())
    if not ids:
        return rows.slice(0, 0)
    return rows.filter(pc.is_in(rows["id"], pa.array(list(ids), pa.string())))
