import pytest

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_workers.streaming.dead_letters import FloodGuard

BAD = BadRecordError("no_text", "nothing to read")


def test_scattered_bad_records_and_short_runs_never_trip_the_flood_guard():
    guard = FloodGuard(250)
    for _ in range(1000):
        guard.check("topic", 200, [BAD] * 200)
        guard.check("topic", 100, [BAD] * 50)
    with pytest.raises(SubtoneError):
        guard.check("topic", 250, [BAD] * 250)


def test_a_flood_trips_it_one_record_at_a_time_whatever_other_topics_do():
    guard = FloodGuard(250)
    for _ in range(249):
        guard.check("topic", 1, [BAD])
        guard.check("other", 100, [])
    with pytest.raises(SubtoneError, match="no_text: nothing to read"):
        guard.check("topic", 1, [BAD])
