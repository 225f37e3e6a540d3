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

_BAD_BEFORE_ANY_GOOD = 20


def labeled_file(path: Path, report_bad: Callable[[str, Exception], None]) -> Iterator[LabeledEvent]:
    bad: list[tuple[str, Exception]] = []
    good = 0
    for position, record in read_records(path, EventDecoder(Settings().kind(Article.kind))):
        try:
            # `subtone tail` prints a tombstone as null.
            if record != b"null":
                yield decode_labeled(record)
                good += 1
        except BadRecordError as error:
            bad.append((position, error))
            if not good and len(bad) == _BAD_BEFORE_ANY_GOOD:
                break
    if bad and not good:
        raise SubtoneError(f"{path} holds no labeled events; `subtone label FILE --kind article` writes them")
    for each in bad:
        report_bad(*each)


def labeled_archive(location: str) -> Iterator[LabeledEvent]:
    archive, table = Archive(location), tables.labeled("article")
    if not archive.files(table):
        raise SubtoneError(f"{archive.folder.root} holds no labeled articles; run `subtone archive`, or name a file")
    for rows in archive.read(table, without_backfills=True):
        yield from tables.labeled_events_of("article", rows)
