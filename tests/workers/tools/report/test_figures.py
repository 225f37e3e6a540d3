import json
import random
import statistics

import pytest

from subtone_workers.tools.report.formats import as_csv, as_json
from subtone_workers.tools.report.page import as_html
from tests.support.labels import labeled, stream
from tests.support.reports import SHIFTED, STEADY, report_of


def test_figures_are_exact_and_the_shifted_outlet_alone_is_reported():
    report = json.loads(as_json(report_of(STEADY + SHIFTED)))
    scores = [event["labels"]["tone"]["scores"]["angry"] for event in SHIFTED]
    row = report["outlets"][0]
    assert (row["outlet"], row["label"], row["count"], row["alerts"]) == ("Shifted", "angry", 1000, 1)
    assert row["mean"] == pytest.approx(statistics.mean(scores), abs=1e-4)
    assert row["median"] == pytest.approx(statistics.median(scores), abs=1e-4)
    assert row["spread"] == pytest.approx(statistics.stdev(scores), abs=1e-4)
    assert row["above"] == sum(score > 0.5 for score in scores) / 1000
    assert row["low"] < row["mean"] < row["high"]

    (alert,) = report["alerts"]
    assert "2020-02-27" < alert["onset"] < alert["at"] < "2020-03-10"
    example_days = [int(article_id.split("-")[1]) for article_id in alert["examples"]]
    assert min(example_days) >= 58


def test_order_duplicates_backfills_and_off_topic_articles_change_nothing():
    backfill = stream("Steady", range(50, 100), shift_on=0, shift=0.4, origin="backfill", labeled_at="2030")
    off_topic = [labeled(f"off{day}", None, "Steady", day) for day in range(100)]
    noisy = STEADY + SHIFTED * 3 + backfill + off_topic
    random.Random(0).shuffle(noisy)
    report = report_of(noisy)
    assert as_csv(report) == as_csv(report_of(STEADY + SHIFTED))
    assert report.alerts == report_of(SHIFTED).alerts


def test_a_change_of_model_is_no_drift_but_a_shift_under_the_new_model_is():
    rollout = stream("Post", range(48, 160), shift_on=0, shift=0.3, model="v2", seed=1)
    events = stream("Post", range(52)) + [event | {"id": f"new {event['id']}"} for event in rollout]
    assert report_of(events).alerts == []

    later = stream("Post", range(160, 190), shift_on=0, shift=0.15, model="v2")
    (alert,) = report_of(events + later).alerts
    assert (alert.model, alert.direction) == ("v2", "down")


def test_stray_edits_under_newer_models_do_not_cost_the_baseline():
    edits = [labeled(f"edit {number}", 0.4, "Shifted", 58, model=f"v{number}") for number in range(2, 7)]
    assert report_of(SHIFTED + edits).alerts == report_of(SHIFTED).alerts


def test_spellings_fold_and_undated_articles_count_in_the_table():
    spellings = ["The Post", "the  post ", "The Post", "TP online", "Other", None]
    events = [labeled(number, 0.5, spelling, day=None) for number, spelling in enumerate(spellings)]
    report = report_of(events, aliases={"tp Online": "the Post"})
    counts = [(entry.row.outlet, entry.row.count, entry.row.undated) for entry in report.entries]
    assert counts == [("Other", 1, 1), ("the Post", 4, 4)]
    assert report.left_out == {"no_outlet": 1}
    assert b"the Post" in as_html(report)


def test_different_articles_with_one_id_are_counted_as_left_out():
    events = [labeled("1.2316E+18", score, "Post", 1, title=f"Title {score}") for score in (0.2, 0.4, 0.6, 0.6)]
    report = report_of(events)
    assert report.entries[0].row.count == 1
    assert report.left_out == {"same_id": 2}
