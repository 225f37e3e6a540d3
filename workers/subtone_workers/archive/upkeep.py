"""Erases, compacts and expires. Each may be interrupted, or run twice at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import KINDS, Kind
from subtone_schemas.labeled import NO_PARTITION
from subtone_workers.archive import selection, tables
from subtone_workers.archive.store import Archive
from subtone_workers.archive.tables import FOREVER, Table
from subtone_workers.storage import FIT_LIFE, FITS

_FULL_FILE_BYTES = 16 * 2**20
_UNFINISHED_AGE = timedelta(hours=1)
_EXPIRING = [tables.FEEDBACK, *(table(kind) for kind in KINDS for table in (tables.raw, tables.labeled))]


def forget(archive: Archive, kind: Kind, ids: Sequence[str]) -> int:
    """Erase these records now and for good, and return how many rows went."""
    ledger = tables.erasures(kind)
    archive.write(ledger.folder, ledger.rows({"id": ids}, [(FOREVER, NO_PARTITION, 0)] * len(ids)))
    archive.folder.delete_older(FITS, timedelta(0))
    return _purge_each(archive, [tables.raw(kind), tables.labeled(kind)])


def purge(archive: Archive, table: Table, only: Sequence[str] | None = None) -> int:
    """Rewrite the files that hold erased rows, and return how many rows went. A damaged file is reported last."""
    removed, damage = 0, None
    while len(ledger := archive.ledger(table.erased_with)):
        erased_ids = ledger["id"].combine_chunks()
        try:
            for name in archive.files(table) if only is None else only:
                try:
                    keys = archive.keys(table, [name])
                except SubtoneError as error:
                    damage = error
                    continue
                suspects = keys.filter(pc.is_in(keys["id"], erased_ids))
                if count := len(suspects) and len(selection.erased(suspects, ledger)):
                    _rewrite(archive, table, [name])
                    removed += count
        except FileNotFoundError:
            only = None
        else:
            break
    if damage:
        raise damage
    return removed


def compact(archive: Archive, min_files: int = 2) -> int:
    """Merge each folder's small files, and return how many were merged."""
    merged = 0
    for table in (*_EXPIRING, *map(tables.erasures, KINDS)):
        for names in _mergeable(archive.files(table)):
            if len(names) >= min_files:
                with suppress(FileNotFoundError):
                    _rewrite(archive, table, names)
                    merged += len(names)
    return merged


def expire(archive: Archive, days: int) -> int:
    """Delete the days that ended over `days` ago, and return how many files went."""
    first_kept = f"date={datetime.now(UTC).date() - timedelta(days)}"
    old = [name for table in _EXPIRING for name in archive.files(table) if name.split("/")[-2] < first_kept]
    for name in old:
        archive.folder.delete(name)
    return len(old)


def tidy(archive: Archive, retention_days: int | None, min_files: int = 2) -> str:
    expired = expire(archive, retention_days) if retention_days else 0
    archive.folder.delete_unfinished(_UNFINISHED_AGE)
    archive.folder.delete_older(FITS, FIT_LIFE)
    erased = _purge_each(archive, _EXPIRING)
    merged = compact(archive, min_files)
    return f"merged {merged:,} files, expired {expired:,} files and erased {erased:,} rows"


def _purge_each(archive: Archive, chosen: Sequence[Table]) -> int:
    """One table's damage must not keep text in the others."""
    removed = 0
    if chosen:
        try:
            removed += purge(archive, chosen[0])
        finally:
            removed += _purge_each(archive, chosen[1:])
    return removed


def _mergeable(sizes: dict[str, int]) -> Iterator[list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for name in (name for name, size in sizes.items() if size < _FULL_FILE_BYTES / 2):
        folder = name.rpartition("/")[0]
        if sum(sizes[each] for each in groups[folder]) + sizes[name] > _FULL_FILE_BYTES:
            yield groups.pop(folder)
        groups[folder].append(name)
    yield from groups.values()


def _rewrite(archive: Archive, table: Table, names: Sequence[str]) -> None:
    kept = selection.distinct(table, archive.keys(table, names), archive.ledger(table.erased_with))
    parts = list(archive.take(names, kept))
    written = [archive.write(names[0].rpartition("/")[0], pa.concat_tables(parts))] if parts else []
    for name in names:
        archive.folder.delete(name)
    # An erasure that came meanwhile could not see the new file.
    purge(archive, table, written)
