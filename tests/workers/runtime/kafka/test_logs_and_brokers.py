"""The input's log has gaps, moves or is compressed, and the broker comes and goes."""

import json
import signal
import time
from contextlib import closing
from pathlib import Path

from confluent_kafka import TopicPartition

from benchmarks.rig import wait_for
from tests.support.streams import drain, questions, start_worker


def test_every_codec_is_read(rig):
    for turn, codec in enumerate(("gzip", "lz4", "snappy", "zstd")):
        rig.send(rig.topics.questions_raw, questions(range(100 * turn, 100 * turn + 100)), compression_type=codec)
    start_worker(rig)
    assert sorted(drain(rig)) == list(range(400))


def test_aborted_records_are_never_labeled_and_markers_leave_no_lag(rig):
    worker = start_worker(rig).ready()
    producer = rig.producer(transactional_id=rig.group)
    producer.init_transactions()
    for turn in range(4):
        producer.begin_transaction()
        for key, event in questions(range(50 * turn, 50 * turn + 50)):
            producer.produce(rig.topics.questions_raw, json.dumps(event), key)
        producer.flush()
        (producer.abort_transaction if turn % 2 else producer.commit_transaction)()
    assert sorted(drain(rig)) == [*range(50), *range(100, 150)]
    wait_for(lambda: worker.metric("subtone_lag") == [0] * 4)


def test_a_compacted_topic_is_committed_across_its_gaps(bare_rig):
    rig, raw = bare_rig, bare_rig.topics.questions_raw
    rig.create(rig.topics.questions_labeled)
    rig.create(
        raw, partitions=1, config={"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    )
    rig.send(raw, [("first", {"id": "-1", "title": "Who came first?"}), *questions(range(1000))])
    time.sleep(0.3)
    rig.send(raw, questions([1000]))
    wait_for(lambda: len(rig.read(raw)) == 52)
    start_worker(rig)
    assert sorted(drain(rig)) == [-1, *range(950, 1001)]


def commit(rig, offset):
    with closing(rig.consumer(rig.group)) as consumer:
        consumer.commit(offsets=rig.partitions(rig.topics.questions_raw, offset), asynchronous=False)


def test_an_offset_past_the_end_of_the_log_starts_over_and_says_so(rig):
    rig.send(rig.topics.questions_raw, questions(range(100)))
    commit(rig, 5000)
    worker = start_worker(rig)
    assert sorted(drain(rig)) == list(range(100))
    assert worker.metric("subtone_offset_resets_total") == [4]
    assert "has no offset 5000" in worker.log


def test_a_coordinator_that_cannot_tell_the_offsets_yet_makes_nothing_start_over(bare_rig):
    rig, raw = bare_rig, bare_rig.topics.questions_raw
    rig.create(raw, rig.topics.questions_labeled, partitions=1)
    rig.send(raw, questions(range(100)))
    commit(rig, 90)
    start_worker(rig, "loading")
    assert sorted(drain(rig)) == list(range(90, 100))


def test_records_that_retention_removed_are_reported(bare_rig):
    rig, raw = bare_rig, bare_rig.topics.questions_raw
    rig.create(raw, rig.topics.questions_labeled, partitions=1)
    rig.send(raw, questions(range(100)))
    commit(rig, 10)
    for deletion in rig.admin.delete_records([TopicPartition(raw, 0, 40)]).values():
        deletion.result()
    worker = start_worker(rig)
    assert sorted(drain(rig)) == list(range(40, 100))
    assert "retention removed 30 unread records" in worker.log


def test_a_burst_on_a_stuttering_broker_loses_nothing(kafka, rig):
    rig.send(rig.topics.questions_raw, questions(range(100_000)))
    start_worker(rig).ready()
    for _ in range(5):
        kafka.send_signal(signal.SIGSTOP)
        time.sleep(0.8)
        kafka.send_signal(signal.SIGCONT)
        time.sleep(0.2)
    assert sorted(drain(rig)) == list(range(100_000))


def test_an_idle_worker_is_healthy_until_the_broker_goes_and_again_when_it_returns(kafka, rig):
    worker = start_worker(rig, SUBTONE_STALL_SECONDS="7").ready()
    time.sleep(9)
    assert worker.get("/healthz")[0] == 200
    kafka.stop()
    try:
        wait_for(lambda: worker.get("/healthz")[0] == 503)
        assert 0 < worker.log.count("Unable connect") < 20
    finally:
        kafka.start()
    rig.send(rig.topics.questions_raw, questions(range(100)))
    assert sorted(drain(rig)) == list(range(100))
    assert worker.get("/healthz")[0] == 200


def test_a_worker_with_no_input_topic_gives_up(bare_rig):
    worker = start_worker(bare_rig, SUBTONE_STALL_SECONDS="0.5")
    assert worker.popen.wait(60) == 1
    assert f"no progress on {bare_rig.topics.questions_raw}" in worker.log


def test_a_worker_makes_no_topic_no_folder_and_no_second_server(rig):
    topics = set(rig.admin.list_topics().topics)
    worker = start_worker(rig).ready()
    assert set(rig.admin.list_topics().topics) - {"__consumer_offsets"} <= topics
    assert [path.suffix for path in rig.folder.iterdir()] == [".log"]
    assert listening_addresses(worker.popen.pid) == [f"0100007F:{worker.port:04X}"]


def listening_addresses(pid):
    sockets = {str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir() if link.is_symlink()}
    rows = [line.split() for table in Path(f"/proc/{pid}/net").glob("tcp*") for line in table.read_text().splitlines()]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
