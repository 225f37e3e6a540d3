"""Real processes on Apache Kafka: how they end, and how they fare when the broker is away."""

import signal
import time
from pathlib import Path

from benchmarks.rig import wait_for
from tests.support.streams import TRIGGER, drain, labeled_ids, questions, start_worker

TCP_LISTEN = "0A"


def test_an_agent_that_raises_ends_the_worker_with_its_batch_uncommitted_and_no_text_in_the_log(rig):
    rig.send(rig.topics.questions_raw, [TRIGGER])
    worker = start_worker(rig, "raise")
    assert worker.popen.wait(60) == 1
    assert "ValueError" in worker.log
    assert "secret" not in worker.log
    assert rig.committed(rig.topics.questions_raw) == 0


def test_sigterm_finishes_and_commits_the_batch_in_hand(rig):
    rig.send(rig.topics.questions_raw, [*questions(range(100)), TRIGGER])
    worker = start_worker(rig, "hang")
    wait_for((rig.folder / "hanging").exists)
    worker.popen.terminate()
    wait_for(lambda: worker.get("/readyz")[0] == 503)
    (rig.folder / "release").touch()
    assert worker.popen.wait(30) == 0
    assert 100 in labeled_ids(rig)
    assert rig.committed(rig.topics.questions_raw) == len(labeled_ids(rig))


def test_a_worker_with_no_input_topic_gives_up(bare_rig):
    worker = start_worker(bare_rig, SUBTONE_STALL_SECONDS="0.1")
    assert worker.popen.wait(60) == 1
    assert f"no progress on {bare_rig.topics.questions_raw}" in worker.log


def test_a_broker_that_stutters_and_then_restarts_loses_nothing_and_shows_in_the_health_check(kafka, rig):
    rig.send(rig.topics.questions_raw, questions(range(50_000)))
    worker = start_worker(rig, SUBTONE_STALL_SECONDS="4").ready()
    for _ in range(3):
        kafka.send_signal(signal.SIGSTOP)
        time.sleep(0.8)
        kafka.send_signal(signal.SIGCONT)
        time.sleep(0.1)
    rig.drain(rig.topics.questions_raw)

    kafka.stop()
    try:
        wait_for(lambda: worker.get("/healthz")[0] == 503)
        assert 0 < worker.log.count("Unable connect") < 20
    finally:
        kafka.start()
    rig.send(rig.topics.questions_raw, questions(range(50_000, 50_100)))
    assert sorted(drain(rig)) == list(range(50_100))
    assert worker.get("/healthz")[0] == 200


def test_a_worker_makes_no_topic_no_folder_and_no_second_server(rig):
    topics = set(rig.admin.list_topics().topics)
    worker = start_worker(rig).ready()
    assert set(rig.admin.list_topics().topics) - {"__consumer_offsets"} <= topics
    assert [path.suffix for path in rig.folder.iterdir()] == [".log"]
    assert listening_addresses(worker.popen.pid) == [f"0100007F:{worker.port:04X}"]


def listening_addresses(pid):
    open_files = {str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir() if link.is_symlink()}
    addresses = []
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        for line in table.read_text().splitlines():
            _, local_address, _, state, _, _, _, _, _, inode, *_ = line.split()
            if state == TCP_LISTEN and f"socket:[{inode}]" in open_files:
                addresses.append(local_address)
    return addresses
