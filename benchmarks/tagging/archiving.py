"""Puts a file's texts into an archive, as if they had come through the stream.

It runs as a process of its own, since a child's peak memory is never reported as less than its parent's.
"""

import argparse
import json
import time
from pathlib import Path

from subtone_schemas.events import event_type
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("archive")
    options = parser.parse_args()
    text_type = event_type("text")
    records = map(json.loads, options.file.read_text().splitlines())
    events = [text_type(id=record["id"], body=record["text"]) for record in records]
    timestamp = time.time_ns() // 10**6
    positions = [Position(timestamp, 0, offset) for offset in range(len(events))]
    table = tables.raw("text")
    Archive(options.archive).append(table, tables.struct_rows(table, events, positions))


if __name__ == "__main__":
    main()
