import json

import msgspec

from subtone_schemas.errors import SubtoneError
from subtone_workers.roles.monitor.role import Monitor
from subtone_workers.tools.report.formats import as_json
from tests.support.labels import as_tickets, in_time_order, keyed, labeled, stream
from tests.support.reports import report_of

SHIFT_DAYS = {"Post": 50, "Times": 70, "Herald": 90}
OUTLETS = [*SHIFT_DAYS, "A", "B", "C", "D", "E"]
EVENTS = in_time_order(*(stream(outlet, range(120), shift_on=SHIFT_DAYS.get(outlet)) for outlet in OUTLETS))
# Each outlet's last day stays open.
ALL_TESTED = [1190] * len(OUTLETS)


def start_monitor(memory, group=None, **drift):
    settings = memory.settings(group=group or memory.group, drift={"settle_seconds": 3, **drift})
    return memory.start(Monitor(settings), settings)


def send(memory, records):
    memory.send(memory.topics.articles_labeled, records)


def distinct_alerts(memory):
    by_id = {alert["id"]: alert for alert in memory.events(memory.topics.alerts)}
    return sorted(by_id.values(), key=lambda alert: alert["at"])


def articles_tested(*monitors):
    counts = []
    for monitor in monitors:
        counts += monitor.metric("subtone_outlet_articles")
    return sorted(counts)


def test_three_processes_and_a_kill_give_what_one_gives_and_what_the_report_gives(memory):
    monitors = [start_monitor(memory) for _ in range(3)]
    send(memory, keyed(EVENTS[:4321]))
    memory.run_until(lambda: len(articles_tested(*monitors)) == len(OUTLETS))
    assert all(monitor.metric("subtone_lag") for monitor in monitors)

    send(memory, [*keyed(EVENTS[4000:7000]), ("junk", b"junk"), ("gone", None)])
    victim = max(monitors, key=articles_tested)
    victim.kill()
    monitors.remove(victim)
    monitors.append(start_monitor(memory))
    send(memory, keyed(EVENTS[7000:]))
    memory.run_until(lambda: articles_tested(*monitors) == ALL_TESTED)
    # The metrics move before the alerts are sent.
    memory.run_for(1)

    alerts = distinct_alerts(memory)
    assert [alert["outlet"] for alert in alerts] == list(SHIFT_DAYS)
    assert alerts == json.loads(as_json(report_of(EVENTS)))["alerts"]
    assert {record.key for record in memory.read(memory.topics.dead_letter)} == {b"junk"}

    for monitor in monitors:
        monitor.stop()
    published = memory.end(memory.topics.alerts)
    restarted = start_monitor(memory)
    alone = start_monitor(memory, group="alone")
    memory.run_until(lambda: articles_tested(restarted) == articles_tested(alone) == ALL_TESTED)
    memory.run_for(5)
    assert memory.end(memory.topics.alerts) == published + len(SHIFT_DAYS)
    assert distinct_alerts(memory) == alerts
    for name in ("subtone_outlet_mean", "subtone_outlet_median", "subtone_drift"):
        assert sorted(restarted.metric(name)) == sorted(alone.metric(name)) != []


def test_tickets_are_watched_by_their_own_field_beside_articles_and_through_a_kill(memory):
    kinds = {"ticket": {"text": "note", "time": "at", "by": "product"}, "call": {"text": "note", "by": "team"}}
    settings = memory.settings(kinds=kinds, drift={"settle_seconds": 3})
    memory.create("tickets.labeled", "calls.labeled")
    articles = stream("Post", range(80), shift_on=50)
    tickets = as_tickets(stream("Post", range(80), shift_on=30))
    first = memory.start(Monitor(settings), settings)
    # Both kinds keep changing, out of step, and yet offsets are committed.
    for start in range(0, 400, 10):
        send(memory, keyed(articles[start : start + 10]))
        if start > 10:
            memory.send("tickets.labeled", keyed(tickets[start - 20 : start - 10]))
        memory.run_for(0.5)
    assert memory.committed("tickets.labeled") > 200
    first.kill()

    second = memory.start(Monitor(settings), settings)
    send(memory, keyed(articles[400:]))
    memory.send("tickets.labeled", keyed(tickets[380:]))
    memory.run_until(lambda: articles_tested(second) == [790, 790])
    memory.run_for(1)
    of_tickets, of_articles = distinct_alerts(memory)
    assert [of_articles] == json.loads(as_json(report_of(articles)))["alerts"]
    assert "kind" not in of_articles
    assert [of_tickets[key] for key in ("kind", "by", "outlet", "task")] == ["ticket", "product", "Post", "mood"]
    assert "2020-01-31" <= of_tickets["at"] < "2020-02-10"


def test_a_kind_with_neither_field_is_one_group_in_the_time_of_kafka(memory):
    settings = memory.settings(group=None, drift={"settle_seconds": 3})
    monitor = Monitor(settings, settings.kind("question"))
    assert monitor.group == "subtone-monitor.question"
    process = memory.start(monitor, settings)
    for day in range(1, 5):
        source = {"topic": "raw", "partition": 0, "offset": day, "timestamp": day * 86_400_000}
        question = labeled(day, 0.5, None, None, kind="question", source=source)
        memory.send(memory.topics.questions_labeled, keyed([question]))
    memory.run_for(15)
    assert process.metric("subtone_outlet_articles", outlet="all") == [2]


def test_metrics_count_each_outcome_and_show_only_the_largest_outlets(memory):
    monitor = start_monitor(memory, metric_outlets=1)
    uncounted = [labeled("a", 0.5, None), labeled("b", None), labeled("c", 0.5, day=None)]
    send(memory, keyed([*stream("Post", range(5)), *stream("Times", range(3)), *uncounted]))
    memory.run_for(15)
    for outcome, count in {"counted": 80, "no_outlet": 1, "unscored": 1, "undated": 1}.items():
        assert monitor.metric("subtone_drift_scores_total", outcome=outcome) == [count]
    assert monitor.metric("subtone_drift_outlets") == [2]
    assert articles_tested(monitor) == monitor.metric("subtone_outlet_articles", outlet="Post") == [40]


def test_outlets_past_the_limit_are_evicted_and_counted(memory):
    memory.create(memory.topics.by_outlet, partitions=1)
    monitor = start_monitor(memory, max_outlets=10)
    send(memory, keyed(labeled(number, 0.5, f"junk {number}") for number in range(30)))
    memory.run_for(15)
    assert monitor.metric("subtone_drift_outlets") == [10]
    assert monitor.metric("subtone_drift_evictions_total") == [20]


def test_state_of_a_later_format_is_refused_and_left_alone(memory):
    memory.send(memory.topics.state, [(f"{memory.group}/0/x/000000", msgspec.msgpack.encode({"format": 3}))])
    error = start_monitor(memory).wait()
    assert isinstance(error, SubtoneError)
    assert "has format 3" in str(error)
    assert memory.end(memory.topics.state) == 1
