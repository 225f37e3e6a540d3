from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.errors import BadRecordError
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.loop.floods import FloodGuard, HeldBackError

BAD = BadRecordError("no_text", "nothing to read")
VALUES = {"g": b"good", "b": b"bad", "t": None}


def records(pattern, start=0, partition=0):
    """Return a good record, a bad one or a tombstone for each letter."""
    return [Record("raw", partition, offset, 0, b"key", VALUES[letter]) for offset, letter in enumerate(pattern, start)]


def check(guard, batch):
    """Return the records that may be processed."""
    with suppress(HeldBackError):
        guard.check(batch, [(record, BAD) for record in batch if record.value == b"bad"])
    return guard.flowing(batch)


def read_through(pattern, limit, batch_size):
    """Do as the batch loop does, and return the guard with the offsets that were processed."""
    guard = FloodGuard(limit)
    log = records(pattern)
    position = 0
    processed = []
    while position < len(log):
        batch = log[position : position + batch_size]
        processed += [record.offset for record in check(guard, batch)]
        position = guard.resume().get(("raw", 0), position + len(batch))
    return guard, processed


def test_scattered_bad_records_and_short_runs_pause_nothing():
    guard, processed = read_through(("b" * 200 + "bg" * 50) * 20, 250, 64)
    assert (guard.paused, len(processed)) == ({}, 6000)


def test_only_the_flooded_partition_waits_and_only_from_its_first_bad_record():
    guard = FloodGuard(250)
    flowing = check(guard, [*records("g" * 5 + "b" * 300), *records("g" * 7, partition=1)])
    assert (guard.paused, len(flowing)) == ({("raw", 0): 5}, 12)
    with pytest.raises(HeldBackError):
        guard.check(records("g", start=305), [])


@pytest.mark.parametrize("after", ["", "t" * 50, ("b" * 99 + "g") * 20])
def test_neither_tombstones_nor_a_rare_good_record_end_a_flood(after):
    guard, processed = read_through("b" * 300 + after, 250, 1000)
    assert (guard.paused, processed) == ({("raw", 0): 0}, [])


def test_a_limit_of_zero_never_pauses():
    assert len(read_through("b" * 1000, 0, 100)[1]) == 1000


@given(st.lists(st.tuples(st.sampled_from("bgt"), st.integers(1, 60)), max_size=8), st.integers(1, 90))
def test_once_good_records_follow_each_is_processed_once_and_in_order(runs, batch_size):
    pattern = "".join(letter * count for letter, count in runs) + "ggg"
    guard, processed = read_through(pattern, 40, batch_size)
    assert (guard.paused, processed) == ({}, list(range(len(pattern))))
