import sys

from benchmarks.rig import wait_for
from subtone_schemas.settings import Settings
from tests.support import slow_runner
from tests.support.streams import drain, questions

BACKLOG = 20_000


def test_a_backlog_of_minutes_holds_up_neither_another_topic_nor_a_rebalance_nor_a_stop(rig):
    slow = rig.topics.texts_raw
    rig.create(slow, rig.topics.texts_labeled)
    slow_runner.store_model(Settings(home=rig.environment["SUBTONE_HOME"]), "slow", "text", seconds_a_word=0.02)
    rig.send(slow, [(str(number % 50), {"id": str(number), "text": "word"}) for number in range(BACKLOG)])

    def start_worker():
        return rig.start("worker", "--task", "slow", "--task", "intent", program=(sys.executable, slow_runner.__file__))

    first = start_worker()
    wait_for(lambda: rig.committed(slow))
    rig.send(rig.topics.questions_raw, questions(range(10_000)))
    assert sorted(drain(rig)) == list(range(10_000))
    assert first.get("/healthz")[0] == 200

    second = start_worker()
    wait_for(lambda: sum(second.metric("subtone_events_total")))
    assert [first.stop(), second.stop()] == [0, 0]
    assert "moved on" not in first.log
    ids = [int(event["id"]) for event in rig.events(rig.topics.texts_labeled)]
    assert len(ids) == len(set(ids)) == rig.committed(slow) < BACKLOG
    for key in range(50):
        of_key = [number for number in ids if number % 50 == key]
        assert of_key == list(range(key, BACKLOG, 50))[: len(of_key)]
