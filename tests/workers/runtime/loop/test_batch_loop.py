from subtone_workers.roles.label.role import make_worker
from tests.support.memory_broker import Fault, Step


def test_a_crash_loses_nothing(memory):
    topics = memory.topics  # the default names; each exists, with 4 partitions
    memory.send(topics.questions_raw, [("key", {"id": "1", "title": "Why?"})])
    memory.inject(Fault.CRASH_BEFORE, Step.COMMIT)
    memory.start(make_worker(memory.settings(), ["intent"])).wait()

    worker = memory.start(make_worker(memory.settings(flood_limit=0), ["intent"]))
    memory.drain(topics.questions_raw)  # or run_until(condition), or run_for(seconds)
    assert [event["id"] for event in memory.events(topics.questions_labeled)] == ["1", "1"]
    assert worker.metric("subtone_events_total") == [1]
    worker.stop()  # or kill()
