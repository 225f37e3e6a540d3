"""Work that fails is never committed."""

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from benchmarks.rig import wait_for
from tests.support.streams import drain, facts, labeled_ids, questions, start_worker

TRIGGER = ("key0", {"id": "100", "title": "TRIGGER a secret that must stay out of the log"})


def set_limit(rig, topic, size):
    entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
    for change in rig.admin.incremental_alter_configs(
        [ConfigResource("topic", topic, incremental_configs=[entry])]
    ).values():
        change.result()


def test_a_rejected_output_ends_the_worker_and_is_labeled_by_the_next(rig):
    set_limit(rig, rig.topics.questions_labeled, 100)
    rig.send(rig.topics.questions_raw, questions(range(100)))
    worker = start_worker(rig)
    assert worker.popen.wait(60) == 1
    assert f"cannot write to {rig.topics.questions_labeled}: MessageSizeTooLargeError" in worker.log
    assert rig.committed(rig.topics.questions_raw) == 0
    set_limit(rig, rig.topics.questions_labeled, 2**20)
    start_worker(rig)
    assert sorted(drain(rig)) == list(range(100))


def test_a_rejected_dead_letter_is_not_committed(rig):
    set_limit(rig, rig.topics.dead_letter, 70)
    rig.send(rig.topics.questions_raw, [("a", b"not json")])
    assert start_worker(rig).popen.wait(60) == 1
    assert rig.committed(rig.topics.questions_raw) == 0


def test_an_agent_that_raises_ends_the_worker_with_its_batch_uncommitted(rig):
    rig.send(rig.topics.questions_raw, [*questions(range(100)), TRIGGER, *questions(range(101, 200))])
    worker = start_worker(rig, "raise")
    assert worker.popen.wait(60) == 1
    assert "ValueError" in worker.log
    assert "secret" not in worker.log
    start_worker(rig)
    assert set(drain(rig)) == set(range(200))


def test_a_record_that_crashes_the_model_is_set_aside_alone(rig):
    rig.send(rig.topics.questions_raw, [*questions(range(100)), TRIGGER])
    worker = start_worker(rig, "poison")
    assert sorted(drain(rig)) == list(range(100))
    assert [facts(letter)["reason"] for letter in rig.read(rig.topics.dead_letter)] == ["model_error"]
    assert "secret" not in worker.log


def test_no_commit_passes_an_unfinished_batch_even_when_bad_records_follow(rig):
    raw = rig.topics.questions_raw
    worker = start_worker(rig, "hang", SUBTONE_STALL_SECONDS="6").ready()
    rig.send(raw, questions(range(100)))
    rig.drain(raw)
    rig.send(raw, [TRIGGER])
    wait_for((rig.folder / "hanging").exists)
    rig.send(raw, [("key0", b"{bad"), *questions(range(101, 200))])
    wait_for(lambda: worker.get("/healthz")[0] == 503)
    assert rig.committed(raw) == 100
    assert sum(worker.metric("subtone_lag")) == 101
    worker.stop(kill=True)
    start_worker(rig)
    assert sorted(drain(rig)) == list(range(200))
    assert [letter.value() for letter in rig.read(rig.topics.dead_letter)] == [b"{bad"]


def test_sigterm_finishes_the_batch_in_hand_and_leaves_no_duplicates(rig):
    worker = start_worker(rig, "hang").ready()
    rig.send(rig.topics.questions_raw, [*questions(range(100)), TRIGGER])
    wait_for((rig.folder / "hanging").exists)
    worker.popen.terminate()
    wait_for(lambda: worker.get("/readyz")[0] == 503)
    (rig.folder / "release").touch()
    assert worker.popen.wait(30) == 0
    assert rig.committed(rig.topics.questions_raw) == len(labeled_ids(rig))
    start_worker(rig)
    assert sorted(drain(rig)) == list(range(101))
