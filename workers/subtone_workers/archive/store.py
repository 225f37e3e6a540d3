"""Reads and writes the archive's files.

Files are never changed, only added and deleted, and one is deleted only after its rows are in another. So any number
of processes can work on an archive without locks: the worst that they cause is a duplicate, which readers drop.
"""

import uuid
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event, Kind
from subtone_workers.archive import selection, tables
from subtone_workers.archive.tables import ARCHIVE_FORMAT, Table
from subtone_workers.storage import Folder

_DAY_MILLISECONDS = 86_400_000
_EPOCH = date(1970, 1, 1)
_ROWS_PER_GROUP = 8192
_ROWS_PER_READ = 1024
_REPEATING = ["outlet", "task", "label", "abstained", "model", "origin", "labeled_at", "published_at"]


class Archive:
    def __init__(self, location: str) -> None:
        self.folder = Folder(location)

    def files(self, table: Table) -> dict[str, int]:
        """Return each file's name and size."""
        # A listing is no snapshot: during a compaction it can miss both the old files and the new one.
        earlier, later = self._list(table), self._list(table)
        while not earlier.keys() <= later.keys():
            earlier, later = later, self._list(table)
        return later

    def _list(self, table: Table) -> dict[str, int]:
        found = self.folder.list(table.folder, recursive=True).items()
        return {
            f"{table.folder}/{name}": info.size for name, info in found if info.is_file and name.endswith(".parquet")
        }

    def append(self, table: Table, rows: pa.Table) -> list[str]:
        """Write rows under the dates of their timestamps, and return the new files."""
        days = np.clip(rows["timestamp"].to_numpy() // _DAY_MILLISECONDS, 0, (date.max - _EPOCH).days)
        folders = {day: f"{table.folder}/date={_EPOCH + timedelta(day)}" for day in np.unique(days).tolist()}
        return [
            self.write(folder, rows.filter(days == day) if len(folders) > 1 else rows)
            for day, folder in folders.items()
        ]

    def write(self, folder: str, rows: pa.Table) -> str:
        name, buffer = f"{folder}/{uuid.uuid4().hex}.parquet", pa.BufferOutputStream()
        # Statistics would copy text into the footer, and nothing here reads them.
        options = {"compression": "zstd", "use_dictionary": _REPEATING, "write_statistics": ["timestamp"]}
        pq.write_table(rows, buffer, _ROWS_PER_GROUP, **options)
        self.folder.write(name, buffer.getvalue())
        return name

    def open(self, name: str) -> pq.ParquetFile:
        try:
            file = pq.ParquetFile(self.folder.filesystem.open_input_file(self.folder.path(name)))
        except pa.ArrowInvalid as error:
            raise SubtoneError(f"the archive's file {name} is damaged: {error}") from None
        found = (file.schema_arrow.metadata or {}).get(b"subtone.format", b"none").decode()
        if found != str(ARCHIVE_FORMAT):
            raise SubtoneError(f"the archive's file {name} has format {found}, and this Subtone reads {ARCHIVE_FORMAT}")
        return file

    def keys(self, table: Table, names: Sequence[str], also: Sequence[str] = ()) -> pa.Table:
        """Return the key columns of these files, with each row's `file` and `row` numbers."""
        columns = [*table.keys, *also]
        parts = [self.open(name).read(columns) for name in names] or [table.schema.empty_table().select(columns)]
        sizes = [len(part) for part in parts]
        keys = pa.concat_tables(parts).append_column("file", pa.array(np.repeat(np.arange(len(parts)), sizes)))
        return keys.append_column("row", pa.array(np.concatenate([np.arange(size) for size in sizes])))

    def ledger(self, kind: Kind | None) -> pa.Table:
        table = tables.erasures(kind or "article")
        while True:
            try:
                return self.keys(table, list(self.files(table)) if kind else [])
            except FileNotFoundError:
                continue

    def read(
        self, table: Table, *, without_backfills: bool = False, skipping: pa.Table | None = None, since: int = 0
    ) -> Iterator[pa.Table]:
        """Yield the latest version of each record, once. Only keys are held in memory, never all the text."""
        identity = list(table.identity)
        seen = [] if skipping is None else [skipping]
        while True:
            try:
                names = list(self.files(table))
                keys = self.keys(table, names, ["origin"] if without_backfills else [])
                if without_backfills:
                    keys = keys.filter(pc.field("origin").is_null() | (pc.field("origin") != "backfill"))
                chosen = selection.latest(table, keys, self.ledger(table.erased_with))
                if since:
                    chosen = chosen.filter(pc.field("timestamp") >= since)
                if seen:
                    chosen = chosen.join(pa.concat_tables(seen), identity, join_type="left anti")
                for rows in self.take(names, chosen):
                    seen.append(rows.select(identity))
                    yield rows
                return
            except FileNotFoundError:
                # A compaction moved some rows. Find them again, and go on with those not yet seen.
                continue

    def take(self, names: Sequence[str], chosen: pa.Table) -> Iterator[pa.Table]:
        for number in pc.unique(chosen["file"]).to_pylist():
            file = self.open(names[number])
            wanted = np.zeros(file.metadata.num_rows, bool)
            wanted[chosen.filter(pc.field("file") == number)["row"].to_numpy()] = True
            for batch in file.iter_batches(_ROWS_PER_READ):
                # With `pa.table`, keeping one column would keep them all.
                yield pa.Table.from_batches([batch.filter(wanted[: len(batch)])])
                wanted = wanted[len(batch) :]

    def events(self, kind: Kind) -> Iterator[Event]:
        return (event for rows in self.read(tables.raw(kind)) for event in tables.events_of(kind, rows))

    def erased_ids(self, kind: Kind) -> set[str]:
        return set(self.ledger(kind)["id"].to_pylist())
