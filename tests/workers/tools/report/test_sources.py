import json
import os
from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.position import Position
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import forget
from tests.support.cli import invoke, subtone, write_lines
from tests.support.labels import as_tickets, labeled, stream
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


def reported(*arguments):
    invoke("report", *arguments, "-o", "out.json")
    return json.loads(Path("out.json").read_text())


def test_tickets_are_reported_by_their_own_field_from_a_file_and_from_the_archive():
    Path("subtone.toml").write_text('[kinds.ticket]\ntext = "note"\ntime = "at"\nby = "<b>product"')
    tickets = as_tickets([*SHIFTED, labeled("a", 0.5, "m.payments.v2"), labeled("b", 0.5, None)])
    report = reported(write_lines("labeled.jsonl", tickets))
    assert {row["outlet"]: row["count"] for row in report["outlets"]} == {"Shifted": 1000, "m.payments.v2": 1}
    assert [(alert["kind"], alert["by"]) for alert in report["alerts"]] == [("ticket", "<b>product")]
    assert report["left_out"] == {"no_outlet": 1}

    rows = tables.labeled_rows("ticket", list(map(decode_labeled, tickets)), [Position(1, 0, 0)] * len(tickets))
    Archive(str(Path(os.environ["SUBTONE_HOME"], "archive"))).append(tables.labeled("ticket"), rows)
    assert reported() == report

    invoke("report", "-o", "page.html")
    page = Path("page.html").read_text()
    assert "<h1>Ticket report by &lt;b&gt;product</h1>" in page
    assert "1,001 tickets from 2 groups" in page


def test_of_several_kinds_articles_are_reported_unless_a_kind_or_a_task_is_named():
    tickets = as_tickets([labeled("a", 0.5, "Billing")])
    mixed = write_lines("mixed.jsonl", [*tickets, labeled("a", 0.5)])
    for arguments, outlet in [((), "Post"), (("--kind", "ticket"), "Billing"), (("--task", "mood"), "Billing")]:
        assert [row["outlet"] for row in reported(mixed, *arguments)["outlets"]] == [outlet]
    with pytest.raises(SubtoneError, match="question, ticket; choose one with --kind"):
        reported(write_lines("others.jsonl", [*tickets, labeled("a", 0.5, kind="question")]))
