"""Reads and writes the archive's tables.

Files are never changed, only added and deleted, and one is deleted only after its rows are in another. So any number
of processes can work on an archive without locks: the worst that they cause is a duplicate, which readers drop.

Which rows count is decided from their keys: a table of the key columns, and of each row's `file` and `row` numbers.
`file` is an index into the list of names from which the keys were read.
"""

import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.events import Event
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import parquet, selection, tables
from subtone_workers.runtime.archive.ledger import Ledger
from subtone_workers.runtime.archive.retry import restart_after_compaction, retry_after_compaction
from subtone_workers.runtime.archive.tables import KindFolder, Table
from subtone_workers.runtime.changes import ChangeMark
from subtone_workers.runtime.storage import Folder

_DAY_MILLISECONDS = 86_400_000
_NANOSECONDS_PER_MICROSECOND = 1000
_EPOCH = date(1970, 1, 1)
_LAST_DAY = (date.max - _EPOCH).days
_IS_NOT_BACKFILL = pc.field("origin").is_null() | (pc.field("origin") != "backfill")


class Archive:
    def __init__(self, location: str) -> None:
        self.folder = Folder(location)
        self._ledgers: dict[str, Ledger] = {}

    def kinds(self) -> list[str]:
        """Return every kind that the archive holds anything of, whether or not the settings still name it."""
        kinds = set()
        for kind_folder in KindFolder:
            for name, info in self.folder.list(kind_folder).items():
                if not info.is_file:
                    kinds.add(name)
        return sorted(kinds)

    def files(self, table: Table) -> dict[str, int]:
        """Return each file's name and size."""
        # A listing is no snapshot: during a compaction it can miss both the old files and the new one.
        previous = self._list_once(table)
        while True:
            current = self._list_once(table)
            if previous.keys() <= current.keys():
                return current
            previous = current

    def append(self, table: Table, rows: pa.Table) -> list[str]:
        """Write rows under the dates of their timestamps, and return the new files."""
        row_days = np.clip(rows["timestamp"].to_numpy() // _DAY_MILLISECONDS, 0, _LAST_DAY)
        days = np.unique(row_days).tolist()
        names = []
        for day in days:
            # Filtering copies the text, and most batches are of one day.
            rows_of_day = rows.filter(row_days == day) if len(days) > 1 else rows
            folder = f"{table.folder}/{date_folder(_EPOCH + timedelta(day))}"
            names.append(self.write(folder, rows_of_day))
        return names

    def write(self, folder: str, rows: pa.Table) -> str:
        return self.write_parts(folder, rows.schema, [rows])

    def write_parts(self, folder: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> str:
        """Write one file, and return its name."""
        name = f"{folder}/{uuid.uuid4().hex}.parquet"
        self.folder.write(name, parquet.encode(schema, parts))
        return name

    def add_erasures(self, kind: str, ids: Sequence[str], positions: Sequence[Position]) -> None:
        """Add to the kind's ledger. Readers skip the erased rows from now on, and a purge deletes them."""
        self.add_to_ledger(kind, tables.erasures(kind).rows({"id": ids, "noted_at": [None] * len(ids)}, positions))

    def add_to_ledger(self, kind: str, keys: pa.Table) -> None:
        """Write erasures with the present time, and tell those who follow the ledger."""
        table = tables.erasures(kind)
        noted_at = pa.repeat(time.time_ns() // _NANOSECONDS_PER_MICROSECOND, len(keys))
        rows = keys.select(table.keys).append_column("noted_at", noted_at)
        self.write(table.folder, rows.select(table.schema.names).cast(table.schema))
        self.ledger_mark(kind).set()

    def ledger_mark(self, kind: str) -> ChangeMark:
        # It stands outside the table's folder, which other programs may read as one Parquet data set.
        return ChangeMark(self.folder, f"{KindFolder.ERASURES}/{kind}.change")

    def ledger(self, kind: str | None) -> Ledger:
        """Return the kind's erasures as they are now. With no kind, there are none."""
        table = tables.erasures(kind or "")
        ledger = Ledger(self.keys(table, []))
        if not kind:
            return ledger
        ledger = self._ledgers.setdefault(kind, ledger)
        retry_after_compaction(lambda: ledger.refresh(lambda: self.files(table), lambda name: self.keys(table, [name])))
        return ledger

    def erased_ids(self, kind: str) -> set[str]:
        return set(self.ledger(kind).ids)

    def all_erased_ids(self) -> set[str]:
        """Return the ids that are erased in any kind."""
        ids: set[str] = set()
        for kind in self.kinds():
            ids |= self.ledger(kind).ids
        return ids

    def keys(self, table: Table, names: Sequence[str], extra_columns: Sequence[str] = ()) -> pa.Table:
        """Return the keys of these files."""
        no_keys = table.schema.empty_table().select([*table.keys, *extra_columns])
        if not names:
            return _numbered(no_keys, 0)
        parts = []
        for file_number, name in enumerate(names):
            keys = parquet.read_columns(self.folder, name, no_keys.schema)
            parts.append(_numbered(keys, file_number))
        return pa.concat_tables(parts)

    def all_keys(self, table: Table) -> pa.Table:
        return retry_after_compaction(lambda: self.keys(table, list(self.files(table))))

    def take(self, table: Table, names: Sequence[str], keys: pa.Table) -> Iterator[pa.Table]:
        """Yield the whole rows of these keys, in batches."""
        for name, row_numbers in rows_by_file(names, keys):
            yield from parquet.read_rows(self.folder, name, table.schema, row_numbers)

    def read(
        self, table: Table, *, without_backfills: bool = False, skipping: pa.Table | None = None, since: int = 0
    ) -> Iterator[pa.Table]:
        """Yield the latest version of each record, once. Only keys are held in memory, never all the text.

        `skipping` holds the identity columns of records to leave out, and `since` is a timestamp in milliseconds.
        """
        identity = list(table.identity)
        seen = []
        if skipping is not None:
            seen.append(skipping)

        def read_unseen() -> Iterator[pa.Table]:
            names = list(self.files(table))
            keys = self._latest_keys(table, names, without_backfills)
            if since:
                keys = keys.filter(pc.field("timestamp") >= since)
            if seen:
                keys = keys.join(pa.concat_tables(seen), identity, join_type="left anti")
            return self.take(table, names, keys)

        for rows in restart_after_compaction(read_unseen):
            seen.append(rows.select(identity))
            yield rows

    def events(self, kind: str) -> Iterator[Event]:
        for rows in self.read(tables.raw(kind)):
            yield from tables.events_of(kind, rows)

    def _list_once(self, table: Table) -> dict[str, int]:
        sizes = {}
        for name, info in self.folder.list(table.folder, recursive=True).items():
            if info.is_file and name.endswith(".parquet"):
                sizes[f"{table.folder}/{name}"] = info.size
        return sizes

    def _latest_keys(self, table: Table, names: Sequence[str], without_backfills: bool) -> pa.Table:
        if without_backfills:
            keys = self.keys(table, names, ["origin"]).filter(_IS_NOT_BACKFILL)
        else:
            keys = self.keys(table, names)
        return selection.latest(table, keys, self.ledger(table.erased_with).keys)


def date_folder(day: date) -> str:
    """Return the name of a day's folder in a table. These names sort by date."""
    return f"date={day}"


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def rows_by_file(names: Sequence[str], keys: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yield the name of each file that holds any of these keys, with their row numbers."""
    for file_number in pc.unique(keys["file"]).to_pylist():
        keys_in_file = keys.filter(pc.field("file") == file_number)
        yield names[file_number], keys_in_file["row"]


def _numbered(keys: pa.Table, file_number: int) -> pa.Table:
    keys = keys.append_column("file", pa.array(np.full(len(keys), file_number)))
    return keys.append_column("row", pa.array(np.arange(len(keys))))
