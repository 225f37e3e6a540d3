"""What a flood of bad records does to running roles."""

from subtone_workers.roles.archive.role import Archiver
from subtone_workers.roles.label.worker import make_worker
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import titles
from tests.support.streams import labeled_ids, questions


def unmapped(numbers):
    return [(key, {"id": event["id"], "headline": event["title"]}) for key, event in questions(numbers)]


def test_a_flood_pauses_its_partition_alone_until_good_records_follow(memory, caplog):
    raw = memory.topics.questions_raw
    memory.send(raw, [*questions(range(10)), *unmapped(range(300))], partition=0)
    memory.send(raw, questions(range(10, 2000)), partition=1)
    worker = memory.start(make_worker(memory.settings(), ["intent"]))
    memory.run_for(100)
    assert memory.committed(raw) == 2000
    assert worker.metric("subtone_paused_partitions") == [1]
    assert "no text in `title` or `body`" in caplog.text
    assert worker.health.is_alive()
    assert memory.end(memory.topics.dead_letter) == 0

    memory.send(raw, questions(range(2000, 2003)), partition=0)
    memory.drain(raw)
    assert sorted(labeled_ids(memory)) == list(range(2003))
    assert worker.metric("subtone_paused_partitions") == [0]
    assert memory.end(memory.topics.dead_letter) == 300


def test_a_flood_stays_on_its_topic_for_a_worker_with_the_right_mapping(memory):
    raw = memory.topics.questions_raw
    memory.send(raw, unmapped(range(2000)))
    worker = memory.start(make_worker(memory.settings(), ["intent"]))
    memory.run_until(lambda: worker.metric("subtone_paused_partitions") == [4])
    worker.stop()

    mapped = memory.settings(input={"question": {"fields": {"title": "headline"}}})
    memory.start(make_worker(mapped, ["intent"]))
    memory.drain(raw)
    assert sorted(labeled_ids(memory)) == list(range(2000))
    assert memory.end(memory.topics.dead_letter) == 0


def test_a_flood_keeps_no_other_event_out_of_the_archive_and_no_erased_one_in(memory):
    raw = memory.topics.questions_raw
    settings = memory.settings()
    archive = Archive(settings.archive_location)
    memory.send(memory.topics.feedback, [("a", {"id": "1"})] * 300)
    memory.send(raw, questions(range(8000)))
    archiver = memory.start(Archiver(settings, [settings.kind("question")]))
    memory.drain(raw)
    assert len(titles(archive)) == 8000
    assert archiver.metric("subtone_paused_partitions", topic=memory.topics.feedback) == [1]

    memory.send(raw, [*[("junk", b"{}")] * 300, ("7", None)], partition=0)
    memory.run_for(1)
    assert archiver.metric("subtone_paused_partitions", topic=raw) == [1]
    assert len(titles(archive)) == 7999
