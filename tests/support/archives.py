"""Fills an archive, and looks into it."""

import time

import pyarrow.parquet as pq

from subtone_schemas.events import Feedback, event_type
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import parquet, tables
from subtone_workers.runtime.archive.retry import retry_after_compaction

DAY = 86_400_000
NOW = time.time_ns() // 10**6
QUESTIONS = tables.raw("question")


def add(archive, titles, *, at=NOW, offset=0, partition=0, topic_id="first", kind="question"):
    """Archive an event for each id and title."""
    events = [event_type(kind)(id=record_id, title=title) for record_id, title in titles.items()]
    positions = [Position(at, partition, offset + index, "", topic_id) for index in range(len(events))]
    table = tables.raw(kind)
    return archive.append(table, tables.struct_rows(table, events, positions))


def add_tombstone(archive, record_id, *, at=NOW, offset, topic_id="first", kind="question"):
    archive.add_erasures(kind, [record_id], [Position(at, 0, offset, "", topic_id)])


def add_with_feedback(archive, records, task):
    add(archive, {record["id"]: f"{record['title']} {record['body']}" for record in records})
    feedback = [Feedback(record["id"], task, record["label"]) for record in records]
    rows = tables.struct_rows(tables.FEEDBACK, feedback, [Position(NOW, 0, 0)] * len(feedback))
    archive.append(tables.FEEDBACK, rows)


def titles(archive, kind="question"):
    return sorted((event.id, event.title) for event in archive.events(kind))


def everything_stored(archive):
    """All that the files hold, read without our own filters."""
    folder = archive.folder

    def read_files():
        contents = []
        for name in folder.list(recursive=True):
            if name.endswith(".parquet"):
                file = pq.ParquetFile(folder.path(name), filesystem=folder.filesystem)
                contents.append(file.read().to_pylist())
        return str(contents)

    return retry_after_compaction(read_files)


def note_files_read(monkeypatch):
    """Return a list that gets the name of each Parquet file whose columns are read from now on."""
    read_columns = parquet.read_columns
    names = []

    def note_read(folder, name, columns):
        names.append(name)
        return read_columns(folder, name, columns)

    monkeypatch.setattr(parquet, "read_columns", note_read)
    return names
