"""Reads one kind's labeled events from a file or from the archive."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Article
from subtone_schemas.kinds import plural
from subtone_schemas.labeled import LabeledEvent
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.core.drift.grouping import Grouping
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.feedback import task_kinds
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.files.reading import read_records

_MOST_BAD_RECORDS_AT_THE_START = 20
_TOMBSTONE = b"null"
"""As `subtone tail` prints one."""


class EventsOfKind(NamedTuple):
    kind: str
    events: Iterable[LabeledEvent]


def grouping_of(settings: Settings, kind: str) -> Grouping:
    """A file or the archive may hold a kind that the settings do not name."""
    if kind in settings.kind_names:
        return Grouping.of(settings.kind(kind))
    return Grouping(kind)


def with_their_kind(events: Iterator[LabeledEvent], tasks: Sequence[str]) -> EventsOfKind:
    """Tell which kind to report on, among the events that have any of these tasks, or among all."""
    others = []
    for event in events:
        if tasks and event.labels.keys().isdisjoint(tasks):
            continue
        if event.kind == Article.kind:
            return EventsOfKind(Article.kind, chain([event], events))
        others.append(event)
    return EventsOfKind(_default_kind({event.kind for event in others}), others)


def archived_kind(settings: Settings, tasks: Sequence[str]) -> str:
    """Tell which kind to report on, among those of these tasks, or among all that the archive has labels of."""
    archive = Archive(settings.archive_location)
    kinds = {kind for kind in archive.kinds() if archive.files(tables.labeled(kind))}
    if tasks:
        kind_by_task = task_kinds(settings)
        kinds = {kind_by_task[task] for task in tasks if task in kind_by_task} or kinds
    return _default_kind(kinds)


def _default_kind(kinds: Collection[str]) -> str:
    if not kinds or Article.kind in kinds:
        return Article.kind
    first, *others = sorted(kinds)
    if others:
        raise SubtoneError(f"there are labels of the kinds {first}, {', '.join(others)}; choose one with --kind")
    return first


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
        raise SubtoneError(f"{path} holds no labeled events; `subtone label` writes them")
    for position, reason in bad_records:
        report_bad(position, reason)


def labeled_archive(location: str, kind: str) -> Iterator[LabeledEvent]:
    """Yield the archive's labeled events of a kind, without backfills."""
    archive = Archive(location)
    table = tables.labeled(kind)
    if not archive.files(table):
        raise SubtoneError(
            f"{archive.folder.root} holds no labeled {plural(kind)}; run `subtone archive`, or name a file"
        )
    for rows in archive.read(table, without_backfills=True):
        yield from tables.labeled_events_of(kind, rows)
