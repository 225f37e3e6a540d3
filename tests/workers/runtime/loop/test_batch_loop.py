"""Work that fails is never committed, and work that is finished is not done again."""

import pytest

from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_workers.core.records.record import Partition
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.roles.archive.role import Archiver
from subtone_workers.roles.label.worker import make_worker
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import titles
from tests.support.memory_broker import Fault, Step
from tests.support.streams import questions, reasons
from tests.support.toy_roles import INPUT, OUTPUT, BufferingCopier, Copier, Gate, junk, numbered

both_copiers = pytest.mark.parametrize("copier", [Copier, BufferingCopier])


def drain(memory):
    memory.drain(INPUT)
    return sorted(memory.events(OUTPUT))


@both_copiers
def test_a_refused_output_ends_the_loop_and_is_sent_by_the_next(memory, copier):
    memory.create(OUTPUT, max_message_bytes=10)
    memory.send(INPUT, numbered(range(100)))
    error = memory.start(copier(memory.settings())).wait()
    assert f"cannot write to {OUTPUT}: MessageSizeTooLargeError" in str(error)
    assert memory.committed(INPUT) == 0
    memory.create(OUTPUT)
    memory.start(copier(memory.settings()))
    assert drain(memory) == list(range(100))


def test_a_refused_dead_letter_is_not_committed(memory):
    memory.inject(Fault.REFUSE, Step.PRODUCE, memory.topics.dead_letter)
    memory.send(INPUT, junk(1))
    assert isinstance(memory.start(Copier(memory.settings())).wait(), SubtoneError)
    assert memory.committed(INPUT) == 0


def test_after_a_role_raises_nothing_more_is_saved_or_committed(memory):
    async def fail_late(records):
        if records[0].offset:
            raise ValueError("in the second batch")

    memory.send(INPUT, numbered(range(100)), partition=0)
    failing = memory.start(BufferingCopier(memory.settings(), fail_late))
    assert isinstance(failing.wait(), ValueError)
    memory.run_for(10)
    assert memory.end(OUTPUT) == memory.committed(INPUT) == 0
    memory.start(Copier(memory.settings()))
    assert drain(memory) == list(range(100))


def test_an_error_in_the_last_checkpoint_before_a_rebalance_ends_the_loop(memory):
    memory.send(INPUT, numbered(range(100)))
    first = memory.start(BufferingCopier(memory.settings(), flush_seconds=1000))
    memory.run_for(5)
    memory.inject(Fault.REFUSE, Step.PRODUCE, OUTPUT)
    memory.start(Copier(memory.settings()))
    assert isinstance(first.wait(), SubtoneError)
    assert set(drain(memory)) == set(range(100))


def test_a_record_that_crashes_the_model_is_set_aside_alone(memory, monkeypatch, caplog):
    read = ClassifierRunner.read

    def crash_on_the_secret(runner, block):
        for event in block.events:
            if "secret" in event.title:
                raise ValueError(event.title)
        return read(runner, block)

    monkeypatch.setattr(ClassifierRunner, "read", crash_on_the_secret)
    topics = memory.topics
    memory.send(topics.questions_raw, [*questions(range(100)), ("key0", {"id": "100", "title": "Is it a secret?"})])
    memory.start(make_worker(memory.settings(), ["intent"]))
    memory.drain(topics.questions_raw)
    assert sorted(int(event["id"]) for event in memory.events(topics.questions_labeled)) == list(range(100))
    assert reasons(memory) == ["model_error"]
    assert "a secret" not in caplog.text


def test_no_commit_passes_an_unfinished_batch_even_when_bad_records_follow(memory):
    stuck = memory.start(Copier(memory.settings(), Gate(100)))
    memory.send(INPUT, numbered(range(100)))
    memory.drain(INPUT)
    memory.send(INPUT, numbered([100]))
    memory.run_for(1)
    memory.send(INPUT, [*junk(1), *numbered(range(101, 200))])
    memory.run_until(lambda: not stuck.health.is_alive())
    assert memory.committed(INPUT) == 100
    assert sum(stuck.metric("subtone_lag")) == 101
    stuck.kill()
    memory.start(Copier(memory.settings()))
    assert drain(memory) == list(range(200))
    assert [letter.value for letter in memory.read(memory.topics.dead_letter)] == [b"junk"]


def test_an_output_that_is_never_confirmed_is_never_committed_and_shows_as_a_stall(memory):
    memory.inject(Fault.LOSE, Step.PRODUCE, OUTPUT)
    memory.send(INPUT, numbered(range(10)))
    process = memory.start(Copier(memory.settings()))
    memory.run_until(process.health.is_hopeless, seconds=400)
    assert memory.committed(INPUT) == 0
    process.terminate()
    assert "could not be finished in time" in str(process.wait())
    assert memory.committed(INPUT) == 0


@both_copiers
def test_stopping_finishes_the_batch_in_hand_and_leaves_no_duplicates(memory, copier):
    gate = Gate(70)
    memory.send(INPUT, numbered(range(200)), partition=0)
    process = memory.start(copier(memory.settings(), gate))
    memory.run_until(lambda: gate.is_reached)
    process.terminate()
    memory.run_until(lambda: not process.health.is_ready())
    gate.is_open = True
    assert process.wait() is None
    assert memory.committed(INPUT) == memory.end(OUTPUT) == 100
    memory.start(copier(memory.settings()))
    assert drain(memory) == list(range(200))


@both_copiers
@pytest.mark.parametrize("step", [Step.FETCH, Step.PRODUCE, Step.COMMIT])
def test_a_rebalance_in_mid_batch_repeats_nothing_and_keeps_each_keys_order(memory, copier, step):
    memory.send(INPUT, numbered(range(500)))
    memory.inject(Fault.REBALANCE, step)
    memory.start(copier(memory.settings()))
    memory.drain(INPUT)
    memory.run_for(5)
    assert not memory.broker.planned_faults
    assert drain(memory) == list(range(500))
    assert [number for number in memory.events(OUTPUT) if number % 7 == 0] == list(range(0, 500, 7))


def test_a_newcomer_waits_for_the_batch_in_hand_and_the_gauges_follow_the_partitions(memory):
    gate = Gate(0)
    memory.send(INPUT, numbered(range(200)))
    first = memory.start(Copier(memory.settings(), gate))
    memory.run_until(lambda: gate.is_reached and len(first.metric("subtone_lag")) == 4)
    newcomer = memory.start(Copier(memory.settings()))
    memory.run_for(10)
    assert not newcomer.health.is_ready()
    gate.is_open = True
    assert drain(memory) == list(range(200))
    memory.run_until(lambda: first.metric("subtone_lag") == newcomer.metric("subtone_lag") == [0, 0])


@pytest.mark.parametrize("fault", [Fault.REFUSE, Fault.FREEZE])
def test_a_refused_commit_is_survived(memory, caplog, fault):
    memory.inject(fault, Step.COMMIT)
    memory.send(INPUT, numbered(range(100)))
    process = memory.start(Copier(memory.settings()))
    assert set(drain(memory)) == set(range(100))
    assert process.is_running
    assert "The group moved on before a commit" in caplog.text


def test_a_batch_waits_for_a_service_that_is_away_alive_but_not_ready(memory):
    outage = [TryAgainError("the service is away")]

    async def call_the_service(_):
        if outage:
            raise outage[0]

    memory.send(INPUT, numbered(range(10)))
    process = memory.start(Copier(memory.settings(), call_the_service))
    memory.run_for(100)
    assert process.health.is_alive()
    assert not process.health.is_ready()
    assert memory.committed(INPUT) == 0
    outage.clear()
    assert drain(memory) == list(range(10))
    assert process.health.is_ready()
    assert process.metric("subtone_events_total") == [10]


def test_an_idle_loop_is_healthy_but_one_without_an_input_topic_is_not(memory):
    idle = memory.start(Copier(memory.settings()))
    memory.run_for(100)
    assert idle.health.is_ready()
    idle.stop()
    del memory.broker.topics[INPUT]
    waiting = memory.start(Copier(memory.settings()))
    memory.run_until(lambda: not waiting.health.is_alive())


@pytest.mark.parametrize(
    ("committed", "message"),
    [
        (10, "has no offset 10: retention removed 30 unread records. Reading on from 40."),
        (5000, "has no offset 5000: its log is now shorter. Reading on from 40."),
    ],
)
def test_an_offset_that_does_not_exist_is_counted_and_explained(memory, caplog, committed, message):
    partition = Partition(INPUT, 0)
    memory.send(INPUT, numbered(range(100)), partition=0)
    memory.broker.delete_before(partition, 40)
    memory.broker.groups[memory.group].committed[partition] = committed
    process = memory.start(Copier(memory.settings()))
    assert drain(memory) == list(range(40, 100))
    assert process.metric("subtone_offset_resets_total") == [1]
    assert message in caplog.text


def test_a_recreated_topic_is_read_from_its_start_though_it_has_grown_past_the_old_offsets(memory, caplog):
    memory.create(INPUT, partitions=1)
    memory.send(INPUT, numbered(range(5)))
    memory.start(Copier(memory.settings()))
    memory.drain(INPUT)
    memory.create(INPUT, partitions=1)
    memory.send(INPUT, numbered(range(5, 20)))
    assert drain(memory) == list(range(20))
    assert f"{INPUT} was made anew" in caplog.text


def test_an_edit_on_a_recreated_topic_wins_in_the_archive_despite_its_lower_offset(memory):
    raw = memory.topics.questions_raw
    settings = memory.settings()
    memory.create(raw, partitions=1)
    memory.send(raw, [*questions(range(5)), ("1", None)])
    memory.start(Archiver(settings, [settings.kind("question")]))
    memory.drain(raw)
    memory.create(raw, partitions=1)
    memory.send(raw, [(name, {"id": name, "title": "New"}) for name in "41"])
    memory.drain(raw)
    assert [name for name, title in titles(Archive(settings.archive_location)) if title == "New"] == ["1", "4"]
