"""Reads and writes the archive's files.

Files are never changed, only added and deleted, and one is deleted only after its rows are in another. So any number
of processes can work on an archive without locks: the worst that they cause is a duplicate, which readers drop.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_workers.runtime.archive import selection, tables
from subtone_workers.runtime.archive.tables import ARCHIVE_FORMAT, Table
from subtone_workers.runtime.storage import Folder

_DAY_MILLISECONDS = 86_400_000
_EPOCH = date(1970, 1, 1)
_ROWS_PER_GROUP = 8192
_BYTES_PER_GROUP = 16 * 2**20
_ROWS_PER_READ = 1024
_REPEATING = ["outlet", "task", "label", "abstained", "model", "origin", "labeled_at", "published_at", "topic_id"]


class Archive:
    def __init__(self, location: str) -> None:
        self.folder = Folder(location)

    def kinds(self) -> list[str]:
        """Return every kind that the archive holds anything of, whether or not the settings still name it."""
        kinds = set()
        for folder in tables.FOLDERS_BY_KIND:
            for name, info in self.folder.list(folder).items():
                if not info.is_file:
                    kinds.add(name)
        return sorted(kinds)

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
        return self.write_parts(folder, rows.schema, [rows])

    def write_parts(self, folder: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> str:
        """Write one file. Text can be hundreds of times its compressed size, so only a row group is held at a time."""
        name = f"{folder}/{uuid.uuid4().hex}.parquet"
        buffer = pa.BufferOutputStream()
        # Statistics would copy text into the footer, and nothing here reads them.
        options = {"compression": "zstd", "use_dictionary": _REPEATING, "write_statistics": ["timestamp"]}
        with pq.ParquetWriter(buffer, schema, **options) as writer:
            for rows in _in_row_groups(parts):
                writer.write_table(rows, _ROWS_PER_GROUP)
        self.folder.write(name, buffer.getvalue())
        return name

    def keys(self, table: Table, names: Sequence[str], also: Sequence[str] = ()) -> pa.Table:
        """Return the key columns of these files, with each row's `file` and `row` numbers."""
        columns = [*table.keys, *also]
        parts = [self._keys_in(name, number, columns) for number, name in enumerate(names)]
        return pa.concat_tables(parts) if parts else _numbered(table.schema.empty_table().select(columns), 0)

    def keys_of(
        self,
        table: Table,
        names: Sequence[str],
        ids: pa.Array,
        report_damage: Callable[[SubtoneError], None] | None = None,
    ) -> pa.Table:
        """As `keys`, for these ids alone. With `report_damage`, a file that cannot be read is passed over."""
        parts = [self.keys(table, [])]
        for number, name in enumerate(names):
            try:
                keys = self._keys_in(name, number, table.keys)
            except SubtoneError as error:
                if not report_damage:
                    raise
                report_damage(error)
            else:
                parts.append(keys.filter(pc.is_in(keys["id"], ids)))
        return pa.concat_tables(parts)

    def surviving_ids(self, table: Table, ids: pa.Array) -> set[str]:
        """Return those of these ids that have a version which is not erased."""
        while len(ids):
            with suppress(FileNotFoundError):
                keys = self.keys_of(table, list(self.files(table)), ids)
                return set(selection.latest(table, keys, self.ledger(table.erased_with))["id"].to_pylist())
        return set()

    def _keys_in(self, name: str, number: int, columns: Sequence[str]) -> pa.Table:
        with self._reading(name) as file:
            return _numbered(_in_this_format(file.read(columns)).select(columns), number)

    @contextmanager
    def _reading(self, name: str) -> Iterator[pq.ParquetFile]:
        """Raise `FileNotFoundError` if the file goes at any point. On S3, an open file does not outlive its name."""
        try:
            with pq.ParquetFile(self.folder.filesystem.open_input_file(self.folder.path(name))) as file:
                _check_format(name, file)
                yield file
        except (OSError, pa.ArrowInvalid) as error:
            if not self.folder.has(name):
                raise FileNotFoundError(name) from None
            if isinstance(error, OSError):
                raise
            raise SubtoneError(f"the archive's file {name} is damaged: {error}") from None

    def ledger(self, kind: str | None) -> pa.Table:
        table = tables.erasures(kind or "")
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
            with self._reading(names[number]) as file:
                wanted = np.zeros(file.metadata.num_rows, bool)
                wanted[chosen.filter(pc.field("file") == number)["row"].to_numpy()] = True
                for batch in _batches_of(file):
                    # With `pa.table`, keeping one column would keep them all.
                    yield _in_this_format(pa.Table.from_batches([batch.filter(wanted[: len(batch)])]))
                    wanted = wanted[len(batch) :]

    def events(self, kind: str) -> Iterator[Event]:
        return (event for rows in self.read(tables.raw(kind)) for event in tables.events_of(kind, rows))

    def erased_ids(self, kind: str) -> set[str]:
        return set(self.ledger(kind)["id"].to_pylist())


def _in_row_groups(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    group: list[pa.Table] = []
    for part in parts:
        group.append(part)
        if sum(map(len, group)) >= _ROWS_PER_GROUP or sum(each.nbytes for each in group) >= _BYTES_PER_GROUP:
            yield pa.concat_tables(group)
            group = []
    if group:
        yield pa.concat_tables(group)


def _batches_of(file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """No batch spans row groups, whose size in bytes is bounded."""
    for number in range(file.num_row_groups):
        yield from file.iter_batches(_ROWS_PER_READ, row_groups=[number])


def _check_format(name: str, file: pq.ParquetFile) -> None:
    found = (file.schema_arrow.metadata or {}).get(b"subtone.format", b"none").decode()
    if not (found.isdecimal() and 1 <= int(found) <= ARCHIVE_FORMAT):
        reads = f"this Subtone reads up to {ARCHIVE_FORMAT}"
        raise SubtoneError(f"the archive's file {name} has format {found}, and {reads}")


def _in_this_format(rows: pa.Table) -> pa.Table:
    if "topic_id" not in rows.column_names:
        rows = rows.append_column("topic_id", pa.nulls(len(rows), pa.string()))
    return rows.replace_schema_metadata({"subtone.format": str(ARCHIVE_FORMAT)})


def _numbered(keys: pa.Table, file_number: int) -> pa.Table:
    keys = keys.append_column("file", pa.array(np.full(len(keys), file_number)))
    return keys.append_column("row", pa.array(np.arange(len(keys))))
