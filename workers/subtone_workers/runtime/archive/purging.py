"""Rewrites the files that hold erased rows. It may be interrupted, or run twice at once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.archive import selection, tables
from subtone_workers.runtime.archive.feedback import ErasedFeedback, TaskKinds
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.tables import Table


def purge(archive: Archive, table: Table) -> int:
    """Return how many rows went. A damaged file is reported last, so that it keeps no text in the others."""
    removed = 0
    while len(ledger := archive.ledger(table.erased_with)):
        # After a compaction under us, the rows must be found again.
        with suppress(FileNotFoundError):
            names = list(archive.files(table))
            damage: list[SubtoneError] = []
            suspects = archive.keys_of(table, names, ledger["id"].combine_chunks(), damage.append)
            for count in _drop_erased(archive, table, names, suspects, ledger, within_logs=False):
                removed += count
            if damage:
                raise damage[0]
            break
    return removed


def purge_new(archive: Archive, table: Table, names: Sequence[str]) -> None:
    """Drop from new files what is erased whatever the others hold: by `forget`, or by a tombstone in its own log."""
    ledger = archive.ledger(table.erased_with)
    if not len(ledger):
        return
    try:
        suspects = archive.keys_of(table, names, ledger["id"].combine_chunks())
        sum(_drop_erased(archive, table, names, suspects, ledger, within_logs=True))
    except FileNotFoundError:
        purge(archive, table)


def purge_feedback(archive: Archive, kinds: TaskKinds) -> int:
    removed = 0
    while True:
        with suppress(FileNotFoundError):
            names = list(archive.files(tables.FEEDBACK))
            keys = archive.keys(tables.FEEDBACK, names)
            erased = ErasedFeedback(archive, kinds, keys["id"].combine_chunks())
            for count in _drop(archive, tables.FEEDBACK, names, keys.filter(erased.covered(keys))):
                removed += count
            return removed


def replace_files(archive: Archive, table: Table, names: Sequence[str], kept: pa.Table) -> None:
    """Put one file with the `kept` rows in place of these, which share a folder."""
    folder = names[0].rpartition("/")[0]
    written = [archive.write_parts(folder, table.schema, archive.take(names, kept))] if len(kept) else []
    for name in names:
        archive.folder.delete(name)
    # An erasure that came meanwhile could not see the new file.
    purge_new(archive, table, written)


def _drop_erased(
    archive: Archive, table: Table, names: Sequence[str], suspects: pa.Table, ledger: pa.Table, *, within_logs: bool
) -> Iterator[int]:
    if not (len(suspects) and table.erased_with):
        return
    erased = selection.erased(table, suspects, ledger, within_logs=within_logs)
    # A tombstone with a slow clock takes its time from the rows that it erases, so the ledger must note that first.
    if len(erased.raised_erasures):
        ledger_table = tables.erasures(table.erased_with)
        archive.write(ledger_table.folder, erased.raised_erasures.cast(ledger_table.schema))
    yield from _drop(archive, table, names, erased.versions)


def _drop(archive: Archive, table: Table, names: Sequence[str], erased: pa.Table) -> Iterator[int]:
    """Rewrite each file that holds any of these rows, and yield how many it held."""
    for number in pc.unique(erased["file"]).to_pylist():
        rows = erased.filter(pc.field("file") == number)["row"].combine_chunks()
        keys = archive.keys(table, [names[number]])
        replace_files(archive, table, [names[number]], keys.filter(~pc.field("row").isin(rows)))
        yield len(rows)
