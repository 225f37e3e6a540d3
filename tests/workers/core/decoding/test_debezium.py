import json

import pytest

from subtone_schemas.errors import Deletion
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from tests.support.kinds import decoder_of

ROW = {"id": 7, "title": "Council passes budget", "published_at": 19783}
SOURCE = {"connector": "postgresql", "table": "articles"}
KEY = b'{"schema": {"type": "struct"}, "payload": {"id": 7}}'


def outcome(record, key=KEY, envelope="debezium", **settings):
    (decoded,) = decoder_of("article", envelope=envelope, **settings).decode_batch([json.dumps(record).encode()], [key])
    return decoded


def wrapped(payload):
    return {"schema": {"type": "struct"}, "payload": payload}


@pytest.mark.parametrize("wrap", [dict, wrapped])
@pytest.mark.parametrize(
    "payload",
    [
        {"op": "c", "before": None, "after": ROW, "source": SOURCE},
        {"op": "u", "before": ROW | {"title": "Old"}, "after": ROW},
        {"op": "r", "after": {"title": ROW["title"], "published_at": {"int": 19783}}},
        ROW | {"__deleted": "false"},
        ROW | {"op": "d", "source": "wire"},
        ROW,
    ],
)
def test_a_row_is_read_with_its_day_and_its_key(wrap, payload):
    event, carried = outcome(wrap(payload), carry=["published_at"])
    assert (event.id, event.title, event.published_at) == ("7", ROW["title"], "2024-03-01T00:00:00Z")
    assert carried["published_at"] in (19783, {"int": 19783})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (-1, "1969-12-31T00:00:00Z"),
        (1709287200_000, "2024-03-01T10:00:00Z"),
        (1709287200_000_000, "2024-03-01T10:00:00Z"),
        (1709287200_000_000_000, "2024-03-01T10:00:00Z"),
        ("2024-03-01T12:00:00.000000+02:00", "2024-03-01T10:00:00Z"),
        (0, None),
        (45352, None),
        (True, None),
    ],
)
def test_other_times_of_debezium_are_read_and_a_spreadsheets_day_is_not(value, expected):
    event, _ = outcome({"op": "c", "after": ROW | {"published_at": value}})
    assert event.published_at == expected


def test_an_own_kinds_time_may_be_a_day():
    settings = Settings(kinds={"ticket": {"text": "title", "time": "day"}}, input={"ticket": {"envelope": "debezium"}})
    row = {"id": 7, "title": "It broke", "day": 19783}
    decoded = EventDecoder(settings.kind("ticket")).decode_batch([row, {"op": "c", "after": row}])
    assert [event.time for event, _ in decoded] == ["2024-03-01T00:00:00Z"] * 2


def test_without_the_setting_a_small_number_is_no_date():
    event, _ = outcome({"op": "c", "after": ROW}, envelope=None)
    assert event.published_at is None


@pytest.mark.parametrize(
    "record",
    [
        {"op": "d", "before": ROW, "after": None},
        {"op": "d", "source": SOURCE},
        wrapped({"op": "d", "before": {"id": 7, "title": ""}, "after": None}),
        wrapped(ROW | {"__deleted": "true"}),
        wrapped(None),
    ],
)
def test_a_delete_names_its_row(record):
    deletion = outcome(record)
    assert (type(deletion), deletion.id) == (Deletion, "7")


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"op": "t", "before": None, "after": None, "source": SOURCE}, "truncated_table"),
        ({"op": "u", "after": None, "source": SOURCE}, "no_text"),
        (wrapped("text"), "not_an_object"),
        (ROW | {"body": "__debezium_unavailable_value"}, "unread_text"),
    ],
)
def test_a_change_without_a_whole_row_is_bad(record, reason):
    assert outcome(record).reason == reason
