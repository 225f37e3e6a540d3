"""Erases, compacts and expires. Each may be interrupted, or run twice at once.

The kinds are those that the archive holds, so these also reach a kind that the settings no longer name.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath

from subtone_schemas.errors import SubtoneError
from subtone_schemas.position import NO_PARTITION, Position
from subtone_workers.runtime.archive import selection, tables
from subtone_workers.runtime.archive.examples import examples_table
from subtone_workers.runtime.archive.feedback import TaskKinds
from subtone_workers.runtime.archive.purging import purge, purge_feedback, replace_files
from subtone_workers.runtime.archive.search import IdSearch
from subtone_workers.runtime.archive.store import Archive, date_folder, folder_of
from subtone_workers.runtime.archive.tables import FOREVER, Table
from subtone_workers.runtime.storage import FIT_LIFE, FITS

_FULL_FILE_BYTES = 16 * 2**20
_SMALL_FILE_BYTES = _FULL_FILE_BYTES // 2
_UNFINISHED_AGE = timedelta(hours=1)
_AFTER_EVERY_RECORD = Position(FOREVER, NO_PARTITION, 0)


def forget(archive: Archive, kind: str, ids: Sequence[str], task_kinds: TaskKinds | None = None) -> int:
    """Erase these records now and for good, and return how many rows went."""
    archive.add_erasures(kind, ids, [_AFTER_EVERY_RECORD] * len(ids))
    archive.folder.delete_older(FITS, timedelta(0))
    return _purge_kinds(IdSearch(archive), [kind], task_kinds or {})


def tidy(
    archive: Archive,
    retention_days: int | None,
    min_files: int = 2,
    task_kinds: TaskKinds | None = None,
    search: IdSearch | None = None,
) -> str:
    """Expire, finish erasures and compact. Return a summary for the user.

    Given the `search` of the last call, it reads an old file only if that file's kind has a newly erased id.
    """
    expired = 0
    if retention_days:
        expired = expire(archive, retention_days)
    archive.folder.delete_unfinished(_UNFINISHED_AGE)
    archive.folder.delete_older(FITS, FIT_LIFE)
    erased = _purge_kinds(search or IdSearch(archive), archive.kinds(), task_kinds or {})
    merged = compact(archive, min_files)
    return f"merged {merged:,} files, expired {expired:,} files and erased {erased:,} rows"


def compact(archive: Archive, min_files: int = 2) -> int:
    """Merge each folder's small files, and return how many were merged."""
    kinds = archive.kinds()
    ledgers = [tables.erasures(kind) for kind in kinds]
    merged = 0
    for table in [tables.FEEDBACK, *_tables_with_text(kinds), *ledgers]:
        for names in _merge_groups(archive.files(table)):
            if len(names) >= min_files:
                merged += _merge(archive, table, names)
    return merged


def expire(archive: Archive, days: int) -> int:
    """Delete the days that ended over `days` ago, and return how many files went."""
    first_kept_day = datetime.now(UTC).date() - timedelta(days)
    first_kept_folder = date_folder(first_kept_day)
    expired = 0
    for table in [tables.FEEDBACK, *_tables_with_text(archive.kinds())]:
        for name in archive.files(table):
            if PurePosixPath(name).parent.name < first_kept_folder:
                archive.folder.delete(name)
                expired += 1
    return expired


def _tables_with_text(kinds: Sequence[str]) -> list[Table]:
    text_tables = []
    for kind in kinds:
        text_tables += [tables.raw(kind), tables.labeled(kind), examples_table(kind)]
    return text_tables


def _purge_kinds(search: IdSearch, kinds: Sequence[str], task_kinds: TaskKinds) -> int:
    """Purge these kinds and the feedback. One table's error must not keep text in the others, so it is raised last."""
    archive = search.archive
    errors: list[Exception] = []
    removed = 0
    for table in _tables_with_text(kinds):
        with _deferring(errors):
            removed += purge(archive, table, search)
    with _deferring(errors):
        removed += purge_feedback(archive, task_kinds, search)
    if errors:
        raise errors[0]
    return removed


@contextmanager
def _deferring(errors: list[Exception]) -> Iterator[None]:
    try:
        yield
    except (SubtoneError, OSError) as error:
        errors.append(error)


def _merge(archive: Archive, table: Table, names: Sequence[str]) -> int:
    """Return how many files were merged, which is none if another process came first."""
    with suppress(FileNotFoundError):
        keys = archive.keys(table, names)
        replace_files(archive, table, names, selection.distinct(table, keys))
        return len(names)
    return 0


def _merge_groups(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    """Group each folder's small files, so that no group is larger than a full file."""
    groups: dict[str, list[str]] = defaultdict(list)
    group_bytes: dict[str, int] = defaultdict(int)
    for name, size in sizes.items():
        if size >= _SMALL_FILE_BYTES:
            continue
        folder = folder_of(name)
        if group_bytes[folder] + size > _FULL_FILE_BYTES:
            yield groups.pop(folder)
            group_bytes[folder] = 0
        groups[folder].append(name)
        group_bytes[folder] += size
    yield from groups.values()
