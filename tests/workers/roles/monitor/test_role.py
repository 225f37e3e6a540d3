import json

import msgspec

from benchmarks.rig import wait_for
from tests.support.cli import write_lines
from tests.support.labels import in_time_order, keyed, stream


def create_topics(rig):
    topics = rig.topics
    rig.create(topics.articles_labeled, topics.by_outlet, topics.alerts, topics.dead_letter, topics.state)


def alerts_of(rig):
    return sorted({each["id"]: each for each in rig.events(rig.topics.alerts)}.values(), key=lambda each: each["at"])


def counts(monitors):
    return sorted(count for each in monitors for count in each.metric("subtone_outlet_articles"))


def test_three_processes_and_a_kill_give_what_one_gives_and_what_the_report_gives(bare_rig):
    rig, topic = bare_rig, bare_rig.topics.articles_labeled
    create_topics(rig)
    rig.environment["SUBTONE_DRIFT__SETTLE_SECONDS"] = "3"
    shifted = {"Post": 50, "Times": 70, "Herald": 90}
    events = in_time_order(*(stream(name, range(120), shift_on=shifted.get(name)) for name in [*shifted, *"ABCDE"]))
    monitors = [rig.start("monitor") for _ in range(3)]
    rig.send(topic, keyed(events[:4321]))
    wait_for(lambda: all(each.running().metric("subtone_lag") for each in monitors) and len(counts(monitors)) == 8)
    rig.send(topic, [*keyed(events[4000:7000]), ("junk", b"junk"), ("gone", None)])
    victim = max(monitors, key=lambda each: counts([each]))
    victim.stop(kill=True)
    monitors = [*(each for each in monitors if each is not victim), rig.start("monitor")]
    rig.send(topic, keyed(events[7000:]))
    wait_for(lambda: counts(monitors) == [1190] * 8, 120)
    found = alerts_of(rig)
    assert [alert["outlet"] for alert in found] == list(shifted)
    assert found == json.loads(rig.run("report", str(write_lines("all", events)), "--format", "json").stdout)["alerts"]
    assert {message.key() for message in rig.read(rig.topics.dead_letter)} == {b"junk"}

    for each in monitors:
        assert each.stop() == 0
    published = rig.end(rig.topics.alerts)
    restarted, alone = rig.start("monitor"), rig.start("monitor", SUBTONE_GROUP=f"{rig.group}-alone")
    wait_for(lambda: counts([restarted]) == counts([alone]) == [1190] * 8)
    wait_for(lambda: rig.end(rig.topics.alerts) == published + 3)
    assert alerts_of(rig) == found
    for name in ("subtone_outlet_mean", "subtone_outlet_median", "subtone_drift"):
        assert sorted(restarted.metric(name)) == sorted(alone.metric(name)) != []


def test_state_of_a_later_format_is_refused_and_left_alone(bare_rig):
    create_topics(bare_rig)
    bare_rig.send(bare_rig.topics.state, [(f"{bare_rig.group}/0/x/000000", msgspec.msgpack.encode({"format": 3}))])
    monitor = bare_rig.start("monitor")
    assert monitor.popen.wait(60) == 1
    assert "has format 3" in monitor.log
    assert bare_rig.end(bare_rig.topics.state) == 1
