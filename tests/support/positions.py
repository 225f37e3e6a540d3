"""Positions of one record's versions, from few enough values that they tie and cross."""

from hypothesis import strategies as st

from subtone_schemas.position import NO_PARTITION, Position

HOUR = 3_600_000


def position_lists(*, labeled=True, sourceless=True):
    positions = st.builds(
        Position,
        st.sampled_from([1, 2, HOUR, HOUR + 2, 2 * HOUR, 9 * HOUR]),
        st.sampled_from([0, 0, 0, 1, 2, *[NO_PARTITION] * sourceless]),
        st.integers(0, 5),
        st.sampled_from(["1", "2"] if labeled else [""]),
        st.sampled_from(["a", "a", "b", ""]),
    )
    return st.lists(positions, min_size=1, max_size=7, unique_by=lambda each: each[1:])
