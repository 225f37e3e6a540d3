import os
from pathlib import Path

from subtone_schemas.position import Position
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import forget
from tests.support.cli import subtone, write_lines
from tests.support.labels import labeled, stream
from tests.support.reports import SHIFTED, STEADY


def test_the_archive_gives_the_files_report_without_what_was_forgotten():
    archive = Archive(str(Path(os.environ["SUBTONE_HOME"], "archive")))
    assert "holds no labeled articles" in subtone("report").stderr

    backfill = stream("Shifted", range(100), seed=1, origin="backfill", labeled_at="2030")
    events = [decode_labeled(event) for event in (*SHIFTED, *backfill, labeled("secret", 0.5, "Secret"))]
    rows = tables.labeled_rows("article", events, [Position(1, 0, 0)] * len(events))
    archive.append(tables.labeled("article"), rows)
    forget(archive, "article", ["secret"])

    from_file = subtone("report", write_lines("labeled.jsonl", SHIFTED), "--format", "json").stdout
    assert subtone("report", "--format", "json").stdout == from_file


def test_a_bad_line_is_named_and_a_tombstone_is_not():
    path = write_lines("labeled.jsonl", [*STEADY[:5], None, {"id": "x"}])
    result = subtone("report", path, "-o", "out.csv")
    assert result.returncode == 1
    assert result.stderr.count("line 7") == 1
    assert "line 6" not in result.stderr
    assert Path("out.csv").read_text().startswith("outlet,task,label,count,mean")


def test_a_file_of_raw_events_gets_one_message():
    result = subtone("report", write_lines("raw.jsonl", [{"id": "x", "title": "Raw"}] * 100))
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1
