"""No input stops a role, or harms the records beside it."""

import json
import struct
import time
from contextlib import closing

from kafka import KafkaProducer

from benchmarks.rig import launch_fresh, wait_for
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import titles
from tests.support.streams import drain, facts, labeled_ids, questions, start_worker


def send_to(rig, topic, partition, records):
    producer = rig.producer()
    for key, value in records:
        producer.produce(topic, json.dumps(value), key, partition=partition)
    assert not producer.flush(30)


def unmapped(numbers):
    return [(key, {"id": event["id"], "headline": event["title"]}) for key, event in questions(numbers)]


def test_a_flood_pauses_its_partition_alone_until_good_records_follow(rig):
    raw = rig.topics.questions_raw
    send_to(rig, raw, 0, [*questions(range(10)), *unmapped(range(300))])
    send_to(rig, raw, 1, questions(range(10, 2000)))
    worker = start_worker(rig, SUBTONE_STALL_SECONDS="6")
    wait_for(lambda: worker.running() and rig.committed(raw) == 2000)
    assert worker.metric("subtone_paused_partitions") == [1]
    assert "no text in `title` or `body`" in worker.log
    time.sleep(7)
    assert (worker.get("/healthz")[0], rig.end(rig.topics.dead_letter)) == (200, 0)
    send_to(rig, raw, 0, questions(range(2000, 2003)))
    assert sorted(drain(rig)) == list(range(2003))
    assert (worker.metric("subtone_paused_partitions"), rig.end(rig.topics.dead_letter)) == ([0], 300)


def test_a_flood_stays_on_its_topic_for_a_worker_with_the_right_mapping(rig):
    rig.send(rig.topics.questions_raw, unmapped(range(2000)))
    worker = start_worker(rig)
    wait_for(lambda: worker.running().metric("subtone_paused_partitions") == [4])
    assert worker.stop() == 0
    start_worker(rig, SUBTONE_INPUT__QUESTION__FIELDS__TITLE="headline")
    assert sorted(drain(rig)) == list(range(2000))
    assert rig.end(rig.topics.dead_letter) == 0


def test_a_flood_keeps_no_other_event_out_of_the_archive_and_no_erased_one_in(rig):
    rig.create(rig.topics.feedback, partitions=1)
    rig.send(rig.topics.feedback, [("a", {"id": "1"})] * 300)
    rig.send(rig.topics.questions_raw, questions(range(8000)))
    archiver = rig.start("archive")
    rig.drain(rig.topics.questions_raw)
    archive = Archive(str(rig.folder / "home" / "archive"))
    assert len(titles(archive)) == 8000
    assert archiver.running().metric("subtone_paused_partitions", topic=rig.topics.feedback) == [1]
    producer = rig.producer()
    for key, value in [*[("junk", b"{}")] * 300, ("7", None)]:
        producer.produce(rig.topics.questions_raw, value, key, partition=0)
    producer.flush()
    wait_for(lambda: len(titles(archive)) == 7999)


class Latin1Name(str):
    def encode(self, *_):
        return super().encode("latin-1")


def test_a_header_name_that_is_not_utf8_and_a_missing_timestamp_are_read(rig):
    raw = rig.topics.questions_raw
    for codec, first in ((None, 0), ("gzip", 10)):
        options = {"bootstrap_servers": rig.environment["SUBTONE_BROKER"], "compression_type": codec, "linger_ms": 50}
        with closing(KafkaProducer(**options)) as producer:
            for number, (_, event) in enumerate(questions(range(first, first + 10))):
                headers = [(Latin1Name("café"), b"x"), ("traceparent", b"y")] * (number % 2)
                producer.send(
                    raw, json.dumps(event).encode(), b"key", headers, timestamp_ms=-1 if number == 4 else None
                )
            producer.send(raw, b"junk", b"key", [(Latin1Name("café"), b"x")])
    start_worker(rig)
    assert drain(rig) == list(range(20))
    outputs = rig.read(rig.topics.questions_labeled)
    assert outputs[1].headers() == [("traceparent", b"y")]
    assert json.loads(outputs[4].value())["source"]["timestamp"] == -1
    assert [facts(letter)["reason"] for letter in rig.read(rig.topics.dead_letter)] == ["not_json"] * 2
    assert rig.run("tail", raw, "--no-follow").stdout.count("\n") == 22


def test_the_empty_control_batch_that_compaction_leaves_is_read_past(kafka, bare_rig):
    rig, raw = bare_rig, bare_rig.topics.questions_raw
    rig.create(rig.topics.questions_labeled)
    eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    rig.create(raw, partitions=1, config={"cleanup.policy": "compact", **eager})
    producer = rig.producer(transactional_id=rig.group)
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(raw, json.dumps({"id": "-1", "title": "Is this replaced?"}), "key0")
    producer.flush()
    # A new producer aborts the transaction. The cleaner then keeps that marker's batch, to remember the epoch.
    rig.producer(transactional_id=rig.group).init_transactions()

    def has_empty_control_batch():
        rig.send(raw, questions([0]))
        return any(empty_control_batches(path) for path in kafka.data.glob(f"{raw}-0/*.log"))

    wait_for(has_empty_control_batch, pause=0.3)
    rig.send(raw, questions([1]))
    worker = start_worker(rig)
    wait_for(lambda: worker.running() and 1 in labeled_ids(rig))
    assert "error 1 " in rig.run("tail", raw, "--no-follow").stdout


def empty_control_batches(segment):
    try:
        content = segment.read_bytes()
    except FileNotFoundError:
        return 0
    start = found = 0
    while start + 61 <= len(content):
        length, attributes, records = struct.unpack_from(">8xi9xh34xi", content, start)
        found += bool(attributes & 0x20) and not records
        start += 12 + length
    return found


def test_a_compressed_backlog_of_large_pages_stays_within_the_shipped_memory_limit(rig):
    page = "<script>" + "var padding = 1; " * 4800 + "</script> How do I fix it?"
    pages = ((str(number), {"id": str(number), "body": page}) for number in range(6000))
    rig.send(rig.topics.questions_raw, pages, compression_type="zstd", batch_size=10**6)
    rig.launch = launch_fresh
    worker = start_worker(rig)
    assert len(drain(rig)) == 6000
    assert worker.megabytes() < 350
