"""Rewrites the files that hold erased rows. It may be interrupted, or run twice at once."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.archive import selection, tables
from subtone_workers.runtime.archive.feedback import ErasedFeedback, TaskKinds
from subtone_workers.runtime.archive.ledger import Ledger, rows_with_ids
from subtone_workers.runtime.archive.retry import restart_after_compaction
from subtone_workers.runtime.archive.search import IdSearch
from subtone_workers.runtime.archive.store import Archive, folder_of, rows_by_file
from subtone_workers.runtime.archive.tables import Table


def purge(archive: Archive, table: Table, search: IdSearch | None = None) -> int:
    """Delete a table's erased rows, and return how many went. Purges that share a search read less."""
    id_search = search or IdSearch(archive)

    def purge_once() -> Iterator[int]:
        ledger = archive.ledger(table.erased_with)
        if not ledger.ids:
            return
        names = list(archive.files(table))
        damage: list[SubtoneError] = []
        candidates = id_search.keys(table, names, ledger.ids, damage)
        erased_keys = _settle_erasures(archive, table, candidates, ledger, within_logs=False)
        yield from _delete_rows(archive, table, names, erased_keys)
        # A damaged file is reported last, so that it keeps no text in the others.
        if damage:
            raise damage[0]

    return sum(restart_after_compaction(purge_once))


def purge_new(archive: Archive, table: Table, names: Sequence[str]) -> None:
    """Delete from new files what is erased whatever the others hold: by `forget`, or by a tombstone in its own log."""
    ledger = archive.ledger(table.erased_with)
    if not ledger.ids:
        return
    try:
        candidates = rows_with_ids(archive.keys(table, names), ledger.ids)
        erased_keys = _settle_erasures(archive, table, candidates, ledger, within_logs=True)
        for name, row_numbers in rows_by_file(names, erased_keys):
            _rewrite_without(archive, table, name, row_numbers)
    except FileNotFoundError:
        # A compaction has merged the new files, so their rows can be in any.
        purge(archive, table)


def purge_feedback(archive: Archive, task_kinds: TaskKinds, search: IdSearch) -> int:
    """Delete the feedback on erased records, and return how many rows went."""
    erased_ids = archive.all_erased_ids()
    if not erased_ids:
        return 0

    def purge_once() -> Iterator[int]:
        names = list(archive.files(tables.FEEDBACK))
        candidates = search.keys(tables.FEEDBACK, names, erased_ids)
        is_erased = ErasedFeedback(search, _ids_of(candidates), task_kinds).covered(candidates)
        return _delete_rows(archive, tables.FEEDBACK, names, candidates.filter(is_erased))

    return sum(restart_after_compaction(purge_once))


def replace_files(archive: Archive, table: Table, names: Sequence[str], kept_keys: pa.Table) -> None:
    """Put one file with the kept rows in place of these, which share a folder."""
    new_names = []
    if len(kept_keys):
        kept_rows = archive.take(table, names, kept_keys)
        new_names.append(archive.write_parts(folder_of(names[0]), table.schema, kept_rows))
    for name in names:
        archive.folder.delete(name)
    # An erasure that came meanwhile could not see the new file.
    purge_new(archive, table, new_names)


def _settle_erasures(
    archive: Archive, table: Table, candidates: pa.Table, ledger: Ledger, *, within_logs: bool
) -> pa.Table:
    """Return the keys of the erased candidates, once the ledger no longer needs their rows."""
    if not len(candidates) or not table.erased_with:
        return candidates.slice(0, 0)
    erased = selection.erased(table, candidates, ledger.of(_ids_of(candidates)), within_logs=within_logs)
    # A tombstone with a slow clock takes its time from the rows that it erases, so the ledger must note that first.
    if len(erased.raised_erasures):
        archive.add_to_ledger(table.erased_with, erased.raised_erasures)
    return erased.versions


def _ids_of(keys: pa.Table) -> set[str]:
    return set(keys["id"].to_pylist())


def _delete_rows(archive: Archive, table: Table, names: Sequence[str], keys: pa.Table) -> Iterator[int]:
    """Rewrite each file that holds any of these rows, and yield how many it held."""
    for name, row_numbers in rows_by_file(names, keys):
        _rewrite_without(archive, table, name, row_numbers)
        yield len(row_numbers)


def _rewrite_without(archive: Archive, table: Table, name: str, row_numbers: pa.ChunkedArray) -> None:
    is_erased = pc.field("row").isin(row_numbers.combine_chunks())
    kept_keys = archive.keys(table, [name]).filter(~is_erased)
    replace_files(archive, table, [name], kept_keys)
