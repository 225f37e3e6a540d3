"""Deployments that share an input, and topics that change under a running role."""

import json
from contextlib import closing

from confluent_kafka.admin import NewPartitions

from benchmarks.rig import wait_for
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import titles
from tests.support.labels import keyed, stream
from tests.support.streams import questions


def test_two_deployments_with_one_input_each_get_every_event_and_keep_their_groups(rig):
    raw, outputs = rig.topics.questions_raw, [rig.topics.questions_labeled, f"{rig.group}.other"]
    rig.create(outputs[1])

    def start(topic):
        return rig.start("worker", "--task", "intent", SUBTONE_GROUP="", SUBTONE_TOPICS__QUESTIONS_LABELED=topic)

    rig.send(raw, questions(range(200)))
    workers = [start(topic) for topic in outputs]
    wait_for(lambda: [rig.end(topic) for topic in outputs] == [200, 200])
    assert [worker.stop() for worker in workers] == [0, 0]
    assert sorted(
        "Group subtone-worker.intent gave" in each.log.rpartition("starting again")[2] for each in workers
    ) == [False, True]
    rig.send(raw, questions(range(200, 300)))
    for topic in outputs:
        worker = start(topic)
        wait_for(lambda topic=topic: rig.end(topic) >= 300)
        assert worker.stop() == 0
        assert sorted(int(event["id"]) for event in rig.events(topic)) == list(range(300))


def test_a_deployment_with_its_own_topic_names_goes_on_from_the_first_releases_offsets(rig):
    raw = rig.topics.questions_raw
    rig.send(raw, questions(range(200)))
    with closing(rig.consumer("subtone-worker.subjectivity")) as released:
        ends = rig.partitions(raw)
        for partition in ends:
            partition.offset = released.get_watermark_offsets(partition)[1]
        released.commit(offsets=ends, asynchronous=False)
    rig.send(raw, questions(range(200, 300)))
    rig.start("worker", "--task", "subjectivity", SUBTONE_GROUP="")
    rig.drain(raw, "subtone-worker.subjectivity")
    assert sorted(int(event["id"]) for event in rig.events(rig.topics.questions_labeled)) == list(range(200, 300))


def test_an_edit_on_a_topic_that_was_made_anew_wins_despite_its_lower_offset(bare_rig):
    rig, raw = bare_rig, bare_rig.topics.questions_raw
    archive = Archive(str(rig.folder / "home" / "archive"))
    rig.create(raw, partitions=1)
    rig.send(raw, [*questions(range(5)), ("1", None)])
    archiver = rig.start("archive", "--kind", "question")
    rig.drain(raw)
    rig.admin.delete_topics([raw])[raw].result()
    wait_for(lambda: raw not in rig.admin.list_topics().topics)
    rig.create(raw, partitions=1)
    rig.send(raw, [(name, {"id": name, "title": "New"}) for name in "41"])
    wait_for(lambda: archiver.running() and [name for name, title in titles(archive) if title == "New"] == ["1", "4"])


def test_more_partitions_on_the_repartition_topic_and_junk_on_it_lose_no_state(bare_rig):
    rig, topics = bare_rig, bare_rig.topics
    rig.create(topics.articles_labeled, topics.by_outlet, topics.alerts, topics.dead_letter, topics.state, partitions=2)
    rig.environment["SUBTONE_DRIFT__SETTLE_SECONDS"] = "1"

    def run_until(days, count):
        monitor = rig.start("monitor")
        rig.send(topics.articles_labeled, keyed(event for name in "ABCDEF" for event in stream(name, days)))
        wait_for(lambda: monitor.running().metric("subtone_outlet_articles") == [count] * 6)
        assert monitor.stop() == 0

    run_until(range(10), 90)
    rig.admin.create_partitions([NewPartitions(topics.by_outlet, 7)])[topics.by_outlet].result()
    rig.send(topics.by_outlet, [("junk", json.dumps({"not": "ours"}).encode())])
    run_until(range(10, 20), 190)
    assert rig.end(topics.dead_letter) == 1
