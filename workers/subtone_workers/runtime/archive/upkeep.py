"""Erases, compacts and expires. Each may be interrupted, or run twice at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from subtone_schemas.errors import SubtoneError
from subtone_schemas.position import NO_PARTITION, Position
from subtone_workers.runtime.archive import selection, tables
from subtone_workers.runtime.archive.examples import examples_table
from subtone_workers.runtime.archive.feedback import TaskKinds
from subtone_workers.runtime.archive.purging import purge, purge_feedback, replace_files
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.tables import FOREVER, Table
from subtone_workers.runtime.storage import FIT_LIFE, FITS

_FULL_FILE_BYTES = 16 * 2**20
_UNFINISHED_AGE = timedelta(hours=1)


def forget(archive: Archive, kind: str, ids: Sequence[str], task_kinds: TaskKinds | None = None) -> int:
    """Erase these records now and for good, and return how many rows went."""
    ledger = tables.erasures(kind)
    archive.write(ledger.folder, ledger.rows({"id": ids}, [Position(FOREVER, NO_PARTITION, 0)] * len(ids)))
    archive.folder.delete_older(FITS, timedelta(0))
    return _purge_all(archive, [kind], task_kinds or {})


def compact(archive: Archive, min_files: int = 2) -> int:
    """Merge each folder's small files, and return how many were merged."""
    merged = 0
    kinds = archive.kinds()
    for table in (tables.FEEDBACK, *_tables_of(kinds), *map(tables.erasures, kinds)):
        for names in _mergeable(archive.files(table)):
            if len(names) >= min_files:
                with suppress(FileNotFoundError):
                    replace_files(archive, table, names, selection.distinct(table, archive.keys(table, names)))
                    merged += len(names)
    return merged


def expire(archive: Archive, days: int) -> int:
    """Delete the days that ended over `days` ago, and return how many files went."""
    first_kept = f"date={datetime.now(UTC).date() - timedelta(days)}"
    expired = 0
    for table in (tables.FEEDBACK, *_tables_of(archive.kinds())):
        for name in archive.files(table):
            if name.split("/")[-2] < first_kept:
                archive.folder.delete(name)
                expired += 1
    return expired


def tidy(archive: Archive, retention_days: int | None, min_files: int = 2, task_kinds: TaskKinds | None = None) -> str:
    expired = expire(archive, retention_days) if retention_days else 0
    archive.folder.delete_unfinished(_UNFINISHED_AGE)
    archive.folder.delete_older(FITS, FIT_LIFE)
    erased = _purge_all(archive, archive.kinds(), task_kinds or {})
    merged = compact(archive, min_files)
    return f"merged {merged:,} files, expired {expired:,} files and erased {erased:,} rows"


def _tables_of(kinds: Sequence[str]) -> list[Table]:
    return [table(kind) for kind in kinds for table in (tables.raw, tables.labeled, examples_table)]


def _purge_all(archive: Archive, kinds: Sequence[str], task_kinds: TaskKinds) -> int:
    """One table's trouble must not keep text in the others, so it is raised last."""
    purges: list[Callable[[], int]] = [partial(purge, archive, table) for table in _tables_of(kinds)]
    purges.append(partial(purge_feedback, archive, task_kinds))
    removed = 0
    troubles = []
    for run_purge in purges:
        try:
            removed += run_purge()
        except (SubtoneError, OSError) as error:
            troubles.append(error)
    if troubles:
        raise troubles[0]
    return removed


def _mergeable(sizes: dict[str, int]) -> Iterator[list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for name in (name for name, size in sizes.items() if size < _FULL_FILE_BYTES / 2):
        folder = name.rpartition("/")[0]
        if sum(sizes[each] for each in groups[folder]) + sizes[name] > _FULL_FILE_BYTES:
            yield groups.pop(folder)
        groups[folder].append(name)
    yield from groups.values()
