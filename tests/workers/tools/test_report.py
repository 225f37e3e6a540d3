import csv
import io
import json
import os
import random
import shutil
import statistics
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from subtone_schemas.features import DriftSettings
from subtone_schemas.position import Position
from subtone_workers.core.decoding.feedback_and_labeled import decode_labeled
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import forget
from subtone_workers.tools.report.figures import build_report
from subtone_workers.tools.report.formats import as_csv, as_json
from subtone_workers.tools.report.page import as_html
from tests.support.cli import subtone, write_lines
from tests.support.labels import labeled, stream
from tests.support.servers import require

STEADY, SHIFTED = stream("Steady", range(100)), stream("Shifted", range(100), shift_on=60)


def report_of(events, **drift):
    return build_report(map(decode_labeled, events), DriftSettings(**drift), (), 2e9)


def test_figures_are_exact_and_the_shifted_outlet_alone_is_reported():
    report = json.loads(as_json(report_of(STEADY + SHIFTED)))
    scores = [event["labels"]["tone"]["scores"]["angry"] for event in SHIFTED]
    row = report["outlets"][0]
    assert (row["outlet"], row["label"], row["count"], row["alerts"]) == ("Shifted", "angry", 1000, 1)
    expected = [f(scores) for f in (statistics.mean, statistics.median, statistics.stdev)]
    assert [row["mean"], row["median"], row["spread"]] == pytest.approx(expected, abs=1e-4)
    assert row["above"] == sum(score > 0.5 for score in scores) / 1000
    assert row["low"] < row["mean"] < row["high"]
    (alert,) = report["alerts"]
    assert "2020-02-27" < alert["onset"] < alert["at"] < "2020-03-10"
    assert alert["examples"] and all(int(each.split("-")[1]) >= 58 for each in alert["examples"])


def test_order_duplicates_backfills_and_off_topic_articles_change_nothing():
    backfill = stream("Steady", range(50, 100), shift_on=0, shift=0.4, origin="backfill", labeled_at="2030")
    noisy = STEADY + SHIFTED * 3 + backfill + [labeled(f"off{day}", None, "Steady", day) for day in range(100)]
    random.Random(0).shuffle(noisy)
    assert as_csv(report_of(noisy)) == as_csv(report_of(STEADY + SHIFTED))
    assert report_of(noisy).alerts == report_of(SHIFTED).alerts


def test_a_change_of_model_is_no_drift_but_a_shift_under_the_new_model_is():
    rollout = stream("Post", range(48, 160), shift_on=0, shift=0.3, model="v2", seed=1)
    events = stream("Post", range(52)) + [event | {"id": f"new {event['id']}"} for event in rollout]
    assert report_of(events).alerts == []
    later = stream("Post", range(160, 190), shift_on=0, shift=0.15, model="v2")
    assert [(each.model, each.direction) for each in report_of(events + later).alerts] == [("v2", "down")]


def test_stray_edits_under_newer_models_do_not_cost_the_baseline():
    edits = [labeled(f"edit {number}", 0.4, "Shifted", 58, model=f"v{number}") for number in range(2, 7)]
    assert report_of(SHIFTED + edits).alerts == report_of(SHIFTED).alerts


def test_spellings_fold_and_undated_articles_count_in_the_table():
    names = ["The Post", "the  post ", "The Post", "TP online", "Other", None]
    report = report_of([labeled(n, 0.5, name, None) for n, name in enumerate(names)], aliases={"tp Online": "the Post"})
    assert [(e.row.outlet, e.row.count, e.row.undated) for e in report.entries] == [("Other", 1, 1), ("the Post", 4, 4)]
    assert report.left_out == {"no_outlet": 1}
    assert b"the Post" in as_html(report)


def test_the_archive_gives_the_files_report_without_what_was_forgotten():
    archive, table = Archive(str(Path(os.environ["SUBTONE_HOME"], "archive"))), tables.labeled("article")
    assert "holds no labeled articles" in subtone("report").stderr
    backfill = stream("Shifted", range(100), seed=1, origin="backfill", labeled_at="2030")
    events = [decode_labeled(each) for each in (*SHIFTED, *backfill, labeled("secret", 0.5, "Secret"))]
    archive.append(table, tables.labeled_rows("article", events, [Position(1, 0, 0)] * len(events)))
    forget(archive, "article", ["secret"])
    from_file = subtone("report", write_lines("labeled.jsonl", SHIFTED), "--format", "json").stdout
    assert subtone("report", "--format", "json").stdout == from_file


def test_bad_lines_are_named_and_a_raw_file_gets_one_message():
    done = subtone("report", write_lines("a.jsonl", [*STEADY[:5], None, {"id": "x"}]), "-o", "out.csv")
    assert (done.returncode, done.stderr.count("line 7"), done.stderr.count("line 6")) == (1, 1, 0)
    assert Path("out.csv").read_text().startswith("outlet,task,label,count,mean")
    done = subtone("report", write_lines("raw.jsonl", [{"id": "x", "title": "Raw"}] * 100))
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\uff1d1"])
def test_a_name_is_no_formula_in_csv(name):
    (row,) = csv.DictReader(io.StringIO(as_csv(report_of([labeled(1, 0.5, name)])).decode()))
    assert row["outlet"].startswith("'")


def test_a_browser_shows_markup_as_text_and_loads_nothing():
    require(not shutil.which("chromium") and "needs chromium")
    name, title = '<img src="x.png" onerror="document.title=1">', "</title></svg><script>document.title=1</script>"
    fields = {"title": title, "url": "javascript:document.title=1"}
    events = stream(name, range(100), shift_on=60, **fields) + stream(name, range(100, 120), model=title, **fields)
    Path("page.html").write_bytes(as_html(report_of(events + STEADY)))
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(Path("page.html").absolute().as_uri())
        assert (page.title(), len(requests)) == ("Outlet report", 1)
        assert page.locator("img, script, a[href^=javascript]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.locator("#alerts").get_by_text(name).click()
        card = page.locator("article:target")
        assert title in card.inner_text()
        assert card.locator("path.fired").count() == card.locator("path.model").count() == 1


def test_different_articles_with_one_id_are_counted_as_left_out():
    events = [labeled("1.2316E+18", score, "Post", 1, title=f"Title {score}") for score in (0.2, 0.4, 0.6, 0.6)]
    report = report_of(events)
    assert (report.entries[0].row.count, report.left_out) == (1, {"same_id": 2})


def test_the_page_shows_titles_without_their_markup():
    page = as_html(report_of([labeled("a", 0.5, "Post", 1, title="Tea &amp; <em>cake</em>")]))
    assert b"<bdi>Tea &amp; cake</bdi>" in page
