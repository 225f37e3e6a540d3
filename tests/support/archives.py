import time

import pyarrow.parquet as pq

from subtone_schemas.events import Feedback, Question
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import tables

DAY = 86_400_000
NOW = time.time_ns() // 10**6
QUESTIONS = tables.raw("question")


def add(archive, titles, *, at=NOW, offset=0, partition=0, topic_id="first"):
    """Archive a question for each id and title."""
    events = [Question(id=each, title=title) for each, title in titles.items()]
    positions = [Position(at, partition, offset + index, "", topic_id) for index in range(len(events))]
    return archive.append(QUESTIONS, tables.struct_rows(QUESTIONS, events, positions))


def add_with_feedback(archive, records, task):
    add(archive, {each["id"]: f"{each['title']} {each['body']}" for each in records})
    feedback = [Feedback(each["id"], task, each["label"]) for each in records]
    archive.append(
        tables.FEEDBACK, tables.struct_rows(tables.FEEDBACK, feedback, [Position(NOW, 0, 0)] * len(feedback))
    )


def titles(archive):
    return sorted((event.id, event.title) for event in archive.events("question"))


def everything_stored(archive):
    """All that the files hold, read without our own filters."""
    while True:
        names = [name for name in archive.folder.list(recursive=True) if name.endswith(".parquet")]
        try:
            return str(
                [
                    pq.ParquetFile(archive.folder.path(name), filesystem=archive.folder.filesystem).read().to_pylist()
                    for name in names
                ]
            )
        except FileNotFoundError:
            continue
