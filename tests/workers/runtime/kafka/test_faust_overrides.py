"""Real workers join, leave and freeze. Stock Faust loses or repeats records in each case, or stays alive and idle."""

import asyncio
import signal
import time
from contextlib import closing

from benchmarks.rig import wait_for
from tests.support.members import Member, kafka_broker
from tests.support.streams import TRIGGER, drain, labeled_ids, questions, start_worker


def group_state(rig):
    descriptions = rig.admin.describe_consumer_groups([rig.group])
    return str(descriptions[rig.group].result().state)


def test_three_workers_started_a_second_apart_label_each_event_once_and_in_order(rig):
    workers = []
    for turn in range(3):
        workers.append(start_worker(rig, "slow"))
        rig.send(rig.topics.questions_raw, questions(range(20_000 * turn, 20_000 * (turn + 1))))
        time.sleep(1)
    workers[-1].ready()
    assert workers[0].stop() == 0
    ids = drain(rig)
    assert sorted(ids) == list(range(60_000))
    assert [number for number in ids if number % 50 == 7] == list(range(7, 60_000, 50))


def test_a_rebalance_before_the_first_commit_loses_and_repeats_nothing(rig):
    rig.send(rig.topics.questions_raw, [*questions(range(100)), TRIGGER])
    # The delay lets a fetch come back before Faust has finished with the rebalance.
    start_worker(rig, "hang", STREAM_RECOVERY_DELAY="1")
    wait_for((rig.folder / "hanging").exists)
    rig.send(rig.topics.questions_raw, questions(range(101, 200)))
    newcomer = start_worker(rig)
    wait_for(lambda: "PREPARING" in group_state(rig))
    # The first worker hears of the rebalance with its next heartbeat.
    time.sleep(1.5)
    assert newcomer.get("/readyz")[0] == 503
    (rig.folder / "release").touch()
    drain(rig)
    time.sleep(1)
    assert sorted(labeled_ids(rig)) == list(range(200))


def test_another_worker_takes_over_within_15_seconds_and_the_frozen_one_rejoins(rig):
    raw = rig.topics.questions_raw
    rig.send(raw, [TRIGGER])
    frozen = start_worker(rig, "hang")
    wait_for((rig.folder / "hanging").exists)
    frozen.popen.send_signal(signal.SIGSTOP)
    other = start_worker(rig)
    rig.send(raw, questions(range(100)))
    wait_for(lambda: rig.end(rig.topics.questions_labeled) == 101, seconds=15)

    (rig.folder / "release").touch()
    frozen.popen.send_signal(signal.SIGCONT)
    assert other.stop() == 0
    rig.send(raw, questions(range(101, 200)))
    assert set(drain(rig)) == set(range(200))
    assert frozen.popen.poll() is None


def test_a_worker_that_the_group_refuses_exits(rig):
    with closing(rig.consumer(rig.group, partition_assignment_strategy="cooperative-sticky")) as stranger:
        stranger.subscribe([rig.topics.questions_raw])
        wait_for(lambda: stranger.poll(0.1) or stranger.assignment())
        worker = start_worker(rig)
        assert worker.popen.wait(30) == 1
    assert "InconsistentGroupProtocol" in worker.log


def test_stopping_during_a_rebalance_is_no_error(rig):
    topic = rig.topics.questions_raw

    async def stop_while_rebalancing():
        async with Member(kafka_broker(rig, topic), rig.group, topic) as member:
            await member.read_until(lambda: member.positions)
            member.consumer._app.on_rebalance_start()

    asyncio.run(stop_while_rebalancing())
