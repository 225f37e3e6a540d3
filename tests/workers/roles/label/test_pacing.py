"""A slow model costs a worker neither its group, nor its health, nor another topic's speed. Time is virtual."""

import json
from collections import Counter
from itertools import pairwise

import pytest

from subtone_workers.core.runners.registry import RUNNERS
from subtone_workers.roles.label.worker import make_worker
from tests.support.slow_runner import HARD, SlowRunner, store_model

SLOW = "texts.raw"
SLOW_LABELED = "texts.labeled"
FAST = "questions.raw"
FAST_LABELED = "questions.labeled"
CHEAP = 0.00001
COSTLY = 0.02


@pytest.fixture(autouse=True)
def _slow_runner(memory, monkeypatch):
    monkeypatch.setitem(RUNNERS, "slow", SlowRunner)
    monkeypatch.setattr(SlowRunner, "sleep", staticmethod(memory.clock.advance))


def texts(numbers, text="word"):
    return [(f"key{number % 7}", {"id": str(number), "text": text, "body": text}) for number in numbers]


def ids_in(memory, topic=SLOW_LABELED):
    return [int(event["id"]) for event in memory.events(topic)]


def start(memory, slow_seconds=COSTLY):
    store_model(memory.settings(), "slow", "text", slow_seconds)
    store_model(memory.settings(), "fast", "question", CHEAP)
    return start_another(memory)


def start_another(memory):
    return memory.start(make_worker(memory.settings(), ["slow", "fast"]))


def swap(worker):
    for task in worker.role._tasks:
        task.refresh()


def longest_wait(memory, condition):
    """Run until the condition holds, and return the longest time for which nothing else could run."""
    times = []

    def note_time():
        times.append(memory.clock.elapsed)
        return condition()

    memory.run_until(note_time)
    return max(later - earlier for earlier, later in pairwise(times))


def test_a_backlog_of_minutes_is_committed_as_it_goes_and_survives_a_newcomer_and_a_stop(memory):
    memory.send(SLOW, texts(range(3000)))
    first = start(memory, slow_seconds=0.05)
    assert longest_wait(memory, lambda: memory.committed(SLOW) > 700) < 2
    assert first.health.is_ready()
    assert memory.committed(SLOW) <= memory.end(SLOW_LABELED) < 800

    start_another(memory)
    memory.run_for(5)
    assert len(memory.broker.groups[memory.group].members) == 2
    first.terminate()
    assert first.wait() is None
    memory.drain(SLOW)
    ids = ids_in(memory)
    assert sorted(ids) == list(range(3000))
    assert [number for number in ids if number % 7 == 3] == list(range(3, 3000, 7))


def test_what_waited_in_a_killed_worker_is_read_again(memory):
    memory.send(SLOW, texts(range(1000)))
    killed = start(memory)
    memory.run_until(lambda: memory.committed(SLOW))
    killed.kill()
    start_another(memory)
    memory.drain(SLOW)
    assert set(ids_in(memory)) == set(range(1000))


@pytest.mark.parametrize("change", ["a hot swap", "longer texts", "harder texts"])
def test_turns_stay_short_when_the_cost_jumps(memory, change):
    memory.send(SLOW, texts(range(2000)))
    worker = start(memory, CHEAP)
    memory.drain(SLOW)
    if change == "a hot swap":
        store_model(memory.settings(), "slow", "text", COSTLY, version="two")
        swap(worker)
    text = {"a hot swap": "word", "longer texts": "a " * 2000, "harder texts": HARD}[change]
    memory.send(SLOW, texts(range(2000, 2500), text), partition=0)
    memory.send(SLOW, [("key0", None), ("key0", b"junk"), *texts([2500])], partition=0)

    assert longest_wait(memory, lambda: memory.committed(SLOW) == 2503) < 3
    assert sorted(ids_in(memory)) == list(range(2501))
    assert memory.end(SLOW_LABELED) == 2502
    assert memory.end(memory.topics.dead_letter) == 1
    assert worker.metric("subtone_events_total", topic=SLOW) == [2503]


def test_a_cheap_model_gets_whole_fetches_from_the_first_one(memory):
    memory.send(FAST, texts(range(8192)))
    memory.send(SLOW, texts(range(8192)))
    worker = start(memory, CHEAP)
    memory.drain(FAST)
    memory.drain(SLOW)
    assert worker.metric("subtone_batch_size_count") == [1, 1]


def test_a_fast_topic_keeps_its_latency_and_most_of_the_core_beside_a_slow_backlog(memory):
    memory.send(SLOW, texts(range(9000)))
    memory.send(FAST, texts([0]))
    start(memory)
    for number in range(1, 20):
        memory.run_for(0.2)
        memory.send(FAST, texts([number]))
    memory.drain(FAST)
    for output in memory.read(FAST_LABELED):
        event = json.loads(output.value)
        assert event["id"] == "0" or output.timestamp - event["source"]["timestamp"] < 60

    memory.send(FAST, texts(range(20, 17_000)))
    slow_before = memory.end(SLOW_LABELED)
    memory.drain(FAST)
    fast_times = [output.timestamp for output in memory.read(FAST_LABELED) if output.offset > 20]
    slow_outputs = [output for output in memory.read(SLOW_LABELED) if output.timestamp <= max(fast_times)]
    assert 0 < (len(slow_outputs) - slow_before) * COSTLY < 17_000 * CHEAP / 2


def test_a_flood_that_ends_in_a_later_turn_is_still_seen_to_end(memory):
    memory.send(SLOW, [("junk", b"junk")] * 300, partition=0)
    memory.send(SLOW, texts(range(200)), partition=1)
    worker = start(memory)
    memory.run_until(lambda: worker.metric("subtone_paused_partitions", topic=SLOW) == [1])
    for number in range(200, 260):
        memory.send(SLOW, [*texts([number]), *[("junk", b"junk")] * 10], partition=0)
    memory.send(SLOW, texts(range(260, 400)), partition=0)
    memory.drain(SLOW)
    assert Counter(ids_in(memory)) == Counter(range(400))
    assert memory.end(memory.topics.dead_letter) == 900


def test_records_of_a_deleted_topic_keep_no_commit_past_those_of_the_new_one(memory):
    memory.create(SLOW, partitions=1)
    memory.send(SLOW, texts(range(140)))
    start(memory)
    memory.run_until(lambda: memory.end(SLOW_LABELED))
    memory.create(SLOW, partitions=1)
    memory.send(SLOW, texts(range(1000, 1200)))
    memory.drain(SLOW)
    assert sorted(number for number in ids_in(memory) if number >= 1000) == list(range(1000, 1200))


@pytest.mark.parametrize(("shadow_seconds", "fewest", "most"), [(CHEAP, 500, 500), (COSTLY, 1, 3)])
def test_a_shadow_model_scores_every_tenth_event_unless_it_is_too_slow(memory, shadow_seconds, fewest, most):
    worker = start(memory, CHEAP)
    store_model(memory.settings(), "slow", "text", shadow_seconds, version="two", action="shadow")
    swap(worker)
    memory.send(SLOW, texts(range(5000)))
    assert longest_wait(memory, lambda: memory.committed(SLOW) == 5000) < 0.5
    (comparisons,) = worker.metric("subtone_shadow_comparisons_total", outcome="agree")
    assert fewest <= comparisons <= most
