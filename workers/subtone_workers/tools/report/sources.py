"""Reads labeled events from a file or from the archive."""

from collections.abc import Callable, Iterator
from pathlib import Path

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Article
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.files.reading import read_records

_MOST_BAD_RECORDS_AT_THE_START = 20
_TOMBSTONE = b"null"
"""As `subtone tail` prints one."""


def labeled_file(path: Path, report_bad: Callable[[str, Exception], None]) -> Iterator[LabeledEvent]:
    """Yield the file's events, and then report its bad records. A file that has only bad ones gets one error."""
    # The user's field mapping is for their raw events, and does not apply to what Subtone wrote.
    decoder = EventDecoder(Settings().kind(Article.kind))
    bad_records: list[tuple[str, Exception]] = []
    found_an_event = False
    for position, record in read_records(path, decoder):
        if record == _TOMBSTONE:
            continue
        try:
            event = decode_labeled(record)
        except BadRecordError as error:
            bad_records.append((position, error))
            if not found_an_event and len(bad_records) == _MOST_BAD_RECORDS_AT_THE_START:
                break
        else:
            found_an_event = True
            yield event
    if bad_records and not found_an_event:
        raise SubtoneError(f"{path} holds no labeled events; `subtone label FILE --kind article` writes them")
    for position, reason in bad_records:
        report_bad(position, reason)


def labeled_archive(location: str) -> Iterator[LabeledEvent]:
    """Yield the archive's labeled articles, without backfills."""
    archive = Archive(location)
    table = tables.labeled(Article.kind)
    if not archive.files(table):
        raise SubtoneError(f"{archive.folder.root} holds no labeled articles; run `subtone archive`, or name a file")
    for rows in archive.read(table, without_backfills=True):
        yield from tables.labeled_events_of(Article.kind, rows)
