from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.position import Position
from subtone_workers.core.records.order import Version, in_order, is_erased, latest_per_log
from tests.support.positions import HOUR, position_lists


def ordered(positions):
    return [version.content for version in in_order([Version(position, position) for position in positions])]


def test_within_a_partition_the_offset_decides_whatever_the_clock_says():
    first = Position(9 * HOUR, 0, 1, "", "a")
    second = Position(2 * HOUR, 0, 2, "", "a")
    assert ordered([second, first]) == [first, second]
    assert is_erased(first, [second]) and not is_erased(second, [first])


def test_across_partitions_and_recreated_topics_the_timestamp_decides():
    first = Position(1, 1, 100, "", "a")
    for second in (Position(2, 0, 0, "", "a"), Position(2, 1, 0, "", "b")):
        assert ordered([second, first]) == [first, second]


def test_a_tombstone_erases_what_format_1_stored_before_it_but_no_record_of_a_new_topic():
    assert is_erased(Position(9 * HOUR, 0, 1), [Position(2 * HOUR, 0, 2, "", "a")])
    assert not is_erased(Position(9 * HOUR, 0, 1, "", "b"), [Position(2 * HOUR, 0, 2)])


@given(position_lists(), st.randoms())
def test_the_order_is_total_and_keeps_each_logs_own(positions, random):
    result = ordered(positions)
    assert ordered(random.sample(positions, len(positions))) == result
    for log in {(position.partition, position.topic_id) for position in positions if position.partition >= 0}:
        offsets = [position.offset for position in result if (position.partition, position.topic_id) == log]
        assert offsets == sorted(offsets)


@given(position_lists())
def test_keeping_only_the_contenders_finds_the_same_latest_in_any_order_of_arrival(positions):
    kept = []
    for position in positions:
        kept = latest_per_log([*kept, Version(position, position)])
    assert kept[-1].content == ordered(positions)[-1]
