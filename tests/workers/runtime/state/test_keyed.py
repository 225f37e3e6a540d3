from collections import Counter

from tests.support.memory_broker import Log
from tests.support.streams import reasons
from tests.support.toy_roles import INPUT, Collector, collected, junk, numbered


def collect(memory, numbers):
    """Run a new process until its state has taken these numbers, and return all that it then holds."""
    memory.send(INPUT, numbered(numbers))
    process = memory.start(Collector(memory.settings()))
    memory.run_for(10)
    counts = collected([process])
    process.stop()
    return counts


def test_more_partitions_on_the_repartition_topic_and_junk_on_it_lose_no_state(memory):
    by_key = memory.topics.by_outlet
    memory.create(by_key, partitions=2)
    assert collect(memory, range(100)) == Counter(range(100))
    memory.broker.topics[by_key].logs += [Log() for _ in range(5)]
    memory.send(by_key, junk(1))
    assert collect(memory, range(100, 200)) == Counter(range(200))
    assert [record.partition for record in memory.read(by_key) if record.partition > 1 and record.key != b"junk"] == []
    assert reasons(memory) == ["not_internal"]


def test_too_few_partitions_for_the_stored_state_are_refused(memory):
    collect(memory, range(10))
    memory.create(memory.topics.by_outlet, partitions=2)
    error = memory.start(Collector(memory.settings())).wait()
    assert f"needs 4 partitions of {memory.topics.by_outlet}" in str(error)
