"""Every log that Apache Kafka can hold is read to its end: compressed, with gaps and markers, or with odd headers."""

import json
import struct
import time
from contextlib import closing

import pytest
from aiokafka import AIOKafkaClient
from aiokafka.errors import CoordinatorNotAvailableError, GroupLoadInProgressError, NotCoordinatorError
from aiokafka.protocol.commit import OffsetFetchRequest
from kafka import KafkaProducer

from benchmarks.launch import launch_fresh
from benchmarks.rig import wait_for
from subtone_workers.runtime.kafka.reading import reader
from tests.support.members import read_to_the_end, settings_of
from tests.support.streams import drain, facts, questions, run_in_process, start_worker

EAGER_COMPACTION = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
BATCH_HEADER = struct.Struct(">8xi9xh34xi")
"""A record batch's length, attributes and count of records."""
BYTES_BEFORE_LENGTH_ENDS = 12
CONTROL_BATCH = 0x20


@pytest.fixture
def topic(bare_rig):
    return bare_rig.topics.questions_raw


def ids_read(rig, topic):
    return sorted(int(json.loads(record.value)["id"]) for record in read_to_the_end(rig, topic))


def test_every_codec_is_read(bare_rig, topic):
    bare_rig.create(topic)
    for turn, codec in enumerate(("gzip", "lz4", "snappy", "zstd")):
        bare_rig.send(topic, questions(range(100 * turn, 100 * turn + 100)), compression_type=codec)
    assert ids_read(bare_rig, topic) == list(range(400))


def test_aborted_records_are_never_read_and_markers_leave_no_lag(bare_rig, topic):
    bare_rig.create(topic)
    producer = bare_rig.producer(transactional_id=bare_rig.group)
    producer.init_transactions()
    for turn, end_transaction in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        for key, event in questions(range(50 * turn, 50 * turn + 50)):
            producer.produce(topic, json.dumps(event), key)
        producer.flush()
        end_transaction()
    markers = 4 * 4
    wait_for(lambda: bare_rig.end(topic) == 200 + markers)
    assert ids_read(bare_rig, topic) == [*range(50), *range(100, 150)]


def test_a_compacted_topic_is_read_across_its_gaps(bare_rig, topic):
    bare_rig.create(topic, partitions=1, config=EAGER_COMPACTION)
    bare_rig.send(topic, [("first", {"id": "-1", "title": "Who came first?"}), *questions(range(1000))])
    time.sleep(0.3)
    bare_rig.send(topic, questions([1000]))
    wait_for(lambda: len(bare_rig.read(topic)) == 52)
    assert ids_read(bare_rig, topic) == [-1, *range(950, 1001)]


def test_the_empty_control_batch_that_compaction_leaves_is_read_past(kafka, bare_rig, topic):
    rig = bare_rig
    rig.create(topic, partitions=1, config=EAGER_COMPACTION | {"delete.retention.ms": "0"})
    producer = rig.producer(transactional_id=rig.group)
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, json.dumps({"id": "-1", "title": "Is this replaced?"}), "key0")
    producer.flush()
    # A new producer aborts the transaction. The cleaner then keeps that marker's batch, to remember the epoch.
    rig.producer(transactional_id=rig.group).init_transactions()

    def log_has_one():
        rig.send(topic, questions([0]))
        return any(map(has_empty_control_batch, kafka.data.glob(f"{topic}-0/*.log")))

    wait_for(log_has_one, pause=0.3)
    rig.send(topic, questions([1]))
    assert 1 in ids_read(rig, topic)
    with reader(settings_of(rig), topic) as records:
        assert list(records.until_now())[-1].key == b"key1"


def has_empty_control_batch(segment):
    try:
        content = segment.read_bytes()
    except FileNotFoundError:
        return False
    start = 0
    while start + BATCH_HEADER.size <= len(content):
        length, attributes, record_count = BATCH_HEADER.unpack_from(content, start)
        if attributes & CONTROL_BATCH and not record_count:
            return True
        start += BYTES_BEFORE_LENGTH_ENDS + length
    return False


def test_a_coordinator_that_cannot_tell_the_offsets_yet_makes_nothing_start_over(bare_rig, topic, monkeypatch):
    errors = [GroupLoadInProgressError, CoordinatorNotAvailableError, NotCoordinatorError, GroupLoadInProgressError]
    send = AIOKafkaClient.send

    async def send_to_a_loading_coordinator(client, node, request, **options):
        reply = await send(client, node, request, **options)
        if isinstance(request, OffsetFetchRequest) and errors:
            reply.topics = []
            reply.error_code = errors.pop().errno
        return reply

    monkeypatch.setattr(AIOKafkaClient, "send", send_to_a_loading_coordinator)
    bare_rig.create(topic, partitions=1)
    bare_rig.send(topic, questions(range(100)))
    with closing(bare_rig.consumer(bare_rig.group)) as consumer:
        consumer.commit(offsets=bare_rig.partitions(topic, 90), asynchronous=False)
    assert ids_read(bare_rig, topic) == list(range(90, 100))
    assert not errors


class Latin1Name(str):
    def encode(self, *_):
        return super().encode("latin-1")


def send_with_odd_headers(rig, numbers, codec):
    """Every other record has a header name that is not UTF-8, the fifth has no timestamp, and the last is junk."""
    raw = rig.topics.questions_raw
    odd_headers = [(Latin1Name("café"), b"x"), ("traceparent", b"y")]
    options = {"bootstrap_servers": rig.environment["SUBTONE_BROKER"], "compression_type": codec, "linger_ms": 50}
    with closing(KafkaProducer(**options)) as producer:
        for index, (_, event) in enumerate(questions(numbers)):
            headers = odd_headers if index % 2 else []
            timestamp = -1 if index == 4 else None
            producer.send(raw, json.dumps(event).encode(), b"key", headers, timestamp_ms=timestamp)
        producer.send(raw, b"junk", b"key", odd_headers)


def test_a_header_name_that_is_not_utf8_and_a_missing_timestamp_are_read(rig):
    send_with_odd_headers(rig, range(10), codec=None)
    send_with_odd_headers(rig, range(10, 20), codec="gzip")
    start_worker(rig)
    assert drain(rig) == list(range(20))
    outputs = rig.read(rig.topics.questions_labeled)
    assert outputs[1].headers() == [("traceparent", b"y")]
    assert json.loads(outputs[4].value())["source"]["timestamp"] == -1
    assert [facts(letter)["reason"] for letter in rig.read(rig.topics.dead_letter)] == ["not_json"] * 2
    assert run_in_process(rig, "tail", rig.topics.questions_raw, "--no-follow").stdout.count("\n") == 22


def test_a_compressed_backlog_of_large_pages_stays_within_the_shipped_memory_limit(rig):
    page = "<script>" + "var padding = 1; " * 4800 + "</script> How do I fix it?"
    pages = ((str(number), {"id": str(number), "body": page}) for number in range(6000))
    rig.send(rig.topics.questions_raw, pages, compression_type="zstd", batch_size=10**6)
    rig.launch = launch_fresh
    worker = start_worker(rig)
    assert len(drain(rig)) == 6000
    assert worker.megabytes() < 350
