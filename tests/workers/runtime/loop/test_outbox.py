import random

import pytest
from prometheus_client import CollectorRegistry

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.records.dead_letters import facts_of
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.loop.outbox import Outbox, partition_of
from tests.support.memory_broker import Fault, Step
from tests.support.memory_client import Connection
from tests.support.toy_roles import NOT_A_NUMBER, OUTPUT

LETTERS = "letters"


@pytest.fixture
def outbox(memory):
    memory.create(LETTERS, max_message_bytes=20_000)
    return Outbox(Connection(memory.broker), memory.group, LETTERS, CollectorRegistry())


def rejects_of(values):
    return [(Record("input", 0, offset, 1, b"key", value), NOT_A_NUMBER) for offset, value in enumerate(values)]


def test_a_key_goes_to_the_partition_that_the_java_client_would_choose(memory, outbox):
    # From Kafka's own tests: murmur2("21") is -973932308, and murmur2("abc") is 479470107.
    assert partition_of(b"21", 1000) == (-973932308 & 0x7FFFFFFF) % 1000
    assert partition_of(b"abc", 1000) == 107
    memory.run(outbox.send(OUTPUT, [(b"%d" % number, b"", []) for number in range(50)]))
    for record in memory.read(OUTPUT):
        assert record.partition == partition_of(record.key, 4)


def test_letters_go_whole_and_in_order_and_only_one_that_cannot_fit_alone_is_truncated(memory, outbox):
    noise = random.Random(0).randbytes
    values = [noise(size) for size in (8000, 8000, 8000, 30_000, 8000)]
    memory.run(outbox.set_aside(rejects_of(values)))
    letters = memory.read(LETTERS)
    assert [letter.value for letter in letters] == [*values[:3], values[3][: 2**14], values[4]]
    assert [facts_of(letter).truncated for letter in letters] == [False, False, False, True, False]


def test_a_letter_that_fits_in_no_form_is_an_error(memory, outbox):
    memory.create(LETTERS, max_message_bytes=10)
    with pytest.raises(SubtoneError, match=f"cannot write to {LETTERS}: MessageSizeTooLargeError"):
        memory.run(outbox.set_aside(rejects_of([b"junk"])))


def test_letters_outlast_any_number_of_timeouts(memory, outbox):
    for _ in range(1200):
        memory.inject(Fault.TIME_OUT, Step.PRODUCE)
    memory.run(outbox.set_aside(rejects_of([b"junk"])))
    assert not memory.broker.planned_faults


def test_a_missing_topic_is_explained(memory, outbox):
    with pytest.raises(SubtoneError, match="cannot write to nowhere: there is no such topic"):
        memory.run(outbox.send("nowhere", [(None, b"", [])]))
