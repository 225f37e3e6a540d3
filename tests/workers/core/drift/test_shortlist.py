import random

import pytest

from subtone_workers.core.drift.shortlist import MOST_LABELS
from subtone_workers.tools.report.page import as_html
from tests.support.labels import labeled, tagged_stream
from tests.support.monitoring import arrival, run
from tests.support.reports import report_of


def with_scores(name, scores, day, **fields):
    result = {"label": max(scores, key=scores.get), "scores": scores, "model": "v1"} | fields
    return labeled(name, 0, day=day, labels={"tags": result})


def findings(alerts):
    return [(alert.label, alert.direction) for alert in alerts]


def monitor(events, batch_ends=(100,)):
    return run(map(arrival, events), batch_ends)


@pytest.mark.parametrize("multi_label", [False, True])
def test_of_2000_labels_few_have_a_series_and_only_the_one_that_surges_alerts(multi_label):
    events = tagged_stream("Post", range(45), multi_label=multi_label, surge_on=30)
    monitored = monitor(events)
    report = report_of(events)
    assert findings(monitored.alerts) == findings(report.alerts) == [("tag 1", "up")]
    assert len(monitored.post.watched) <= MOST_LABELS == len(report.entries)

    (row,) = [entry.row for entry in report.entries if entry.row.label == "tag 1"]
    total = sum(event["labels"]["tags"]["scores"].get("tag 1", 0) for event in events)
    assert row.count == len(events)
    assert row.mean == pytest.approx(total / len(events), abs=1e-4)
    assert b"only the commonest are shown" in as_html(report)


def test_the_followed_labels_and_alerts_do_not_depend_on_batches():
    events = tagged_stream("Post", range(40), label_count=50, surge_on=25)
    arrivals = [arrival(event, number) for number, event in enumerate(events)]
    whole = run(arrivals, [1000])
    batched = run(arrivals, [*sorted(random.Random(0).sample(range(1000), 20)), 1000])
    assert whole.alerts == batched.alerts != []
    assert whole.post.shortlists == batched.post.shortlists


def test_labels_that_no_longer_occur_make_room_for_those_of_a_new_model():
    events = tagged_stream("Post", range(40), label_count=12)
    for event in events[400:]:
        result = event["labels"]["tags"]
        result["scores"] = {f"new {label}": score for label, score in result["scores"].items()}
        result["model"] = "v2"
    monitored = monitor(events)
    assert monitored.alerts == []
    assert ("tags", "new tag 0") in monitored.post.watched
    assert all(label.startswith("new") for _, label in monitored.post.watched)


def test_a_task_of_just_five_labels_keeps_a_series_for_each():
    events = tagged_stream("Post", range(4), label_count=5)
    assert [watched.count for watched in monitor(events).post.watched.values()] == [60] * 5
    assert report_of(events).tasks_with_many_labels == []


def test_a_first_day_that_looks_like_five_labels_leaves_no_series_and_later_articles_of_it_are_late():
    events = tagged_stream("Post", range(60), each_day=1)
    late = arrival(events[30] | {"id": "late"}, second=200)
    outlet = run([*map(arrival, events), late], [100, 300]).post
    assert outlet.watched == {}
    assert ("tags", "late") not in outlet.open


def test_two_labels_that_may_both_apply_each_have_a_row():
    event = with_scores("a", {"billing": 0.9, "urgent": 0.8}, 0, labels=["billing", "urgent"])
    assert [(entry.row.label, entry.row.mean) for entry in report_of([event]).entries] == [
        ("billing", 0.9),
        ("urgent", 0.8),
    ]


def test_a_few_articles_with_a_rare_label_prove_no_shift():
    events = []
    for number in range(600):
        is_rare = number in (500, 510, 520, 530, 540)
        events.append(with_scores(number, {"rare": 0.99 * is_rare, "usual": 0.9}, number / 10, labels=["usual"]))
    assert report_of(events).alerts == monitor(events).alerts == []


def test_results_that_choose_every_label_do_not_swell_the_state():
    draw = random.Random(0)
    events = []
    for number in range(30):
        scores = {f"tag {label}": draw.uniform(0.5, 1) for label in range(500)}
        events.append(with_scores(number, scores, number / 10, labels=list(scores)))
    outlet = monitor(events).post
    assert len(outlet.watched) <= MOST_LABELS
    assert {len(scored.scores) for scored in outlet.open.values()} == {64}
